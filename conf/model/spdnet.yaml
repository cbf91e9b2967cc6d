# @package _global_
# SPDNet: BiMap, norm, ReEig, LogEig, linear; with batch norm unless another norm is given
defaults:
  - _self_
  - override /norm: bn

model:
  _target_: manifoldnorm.models.networks.SPDNet
  sizes: ${.tuned.${kind}.sizes} # null halves the matrices once
  floor: ${.tuned.${kind}.floor}
  tuned:
    spd: # chosen on simulated EEG; docs/own-data.md has the method
      sizes: null
      floor: 1e-4
      norm_scale: false # as in Brooks' layer and ARMAGNAC, so that estimators differ in nothing else
      epochs: 20
      batch_size: 32
      lr: 0.01
      weight_decay: 0.03
      domain: {batch_size: 64, batch_domains: 2, lr: 0.02, weight_decay: 0.1} # see docs/eeg.md
      # A quantity can rest on every source, so nothing is projected away. Chosen on simulations.
      regression:
        {sizes: [], norm_scale: true, norm_variance: true, epochs: 30, lr: 0.06, weight_decay: 0.004}
