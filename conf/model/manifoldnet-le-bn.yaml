# @package _global_
# Log-Euclidean ManifoldNet with its batch norm
defaults:
  - manifoldnet@model
  - _self_
  - override /norm: le-bn
  - override /manifold: spd-le

model:
  fixed: {norm: le-bn, manifold: spd-le}
