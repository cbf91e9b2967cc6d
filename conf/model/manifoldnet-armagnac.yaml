# @package _global_
# ManifoldNet with ARMAGNAC's batch norm
defaults:
  - manifoldnet@model
  - _self_
  - override /norm: armagnac

model:
  fixed: {norm: armagnac}
