# @package _global_
# ConnectomeNet: a norm at full size, a damped logarithm, and ridge on every edge. See docs/connectomes.md
defaults:
  - _self_
  - override /norm: bn

model:
  _target_: manifoldnorm.models.networks.ConnectomeNet
  shrinkage: 0.3 # towards the identity, before the norm
  damping: 0.6 # towards the mean, before the logarithm
  penalties: [10, 1, 0.1, 0.01] # times the features' total variance
  tuned:
    spd:
      norm_mean: gah
      norm_scale: false
      norm_bias: false
      epochs: 1
      batch_size: 64
