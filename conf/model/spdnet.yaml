# @package _global_
# SPDNet: BiMap, norm, ReEig, LogEig, linear; with batch norm unless another norm is given
defaults:
  - _self_
  - override /norm: bn

model:
  _target_: manifoldnorm.models.networks.spdnet.SPDNet
  sizes: ${.tuned.${kind}.sizes} # null halves the matrices once
  floor: ${.tuned.${kind}.floor}
  tuned:
    spd: {sizes: null, floor: 1e-4, norm_scale: false, epochs: 30, batch_size: 32, lr: 0.01}
