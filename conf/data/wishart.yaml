# @package _global_
# ARMAGNAC's simulated Wishart matrices, with its network, optimiser and split
defaults:
  - _self_
  - override /model: spdnet
  - override /norm: armagnac

data:
  _target_: manifoldnorm.data_prep.spd.wishart.wishart
  inverse: false
  size: 64
  dof: null # degrees of freedom; the size by default
  classes: 3
  per_class: 120
  separation: 0.25
  seed: 0

split:
  test_size: 0.2

model:
  tuned:
    spd:
      sizes: [] # norm, LogEig, linear
      floor: null
      validation: 0.125 # of the 80% that are not test samples
      patience: 50
      epochs: 150
      batch_size: 16
      optimizer: sgd
      lr: 0.05
      weight_decay: 0.0
      schedule: ramp
      warmup: 0.02
      plateau: 2
