# @package _global_
# ManifoldNet with residual blocks, of any depth; with group norm unless another norm is given
defaults:
  - manifoldnet@model
  - _self_
  - override /norm: gn

model:
  _target_: manifoldnorm.models.networks.ManifoldResNet
  depth: 12
  checkpoint: false # true saves memory, by running each block again in the backward pass
  tuned: # docs/depth.md has the method. Fields keep ManifoldNet's values
    clips: {channels: [4], padding: 1, batch_size: 25}
