# @package _global_
# ManifoldNet with group norm, four channels a group
defaults:
  - manifoldnet@model
  - _self_
  - override /norm: gn

model:
  fixed: {norm: gn}
