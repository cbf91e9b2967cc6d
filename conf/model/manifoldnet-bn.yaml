# @package _global_
# ManifoldNet with batch norm
defaults:
  - manifoldnet@model
  - _self_
  - override /norm: bn

model:
  fixed: {norm: bn}
