# @package _global_
# Your own SPD matrices, fields of them or signals: X, y and perhaps group in a .npz
defaults:
  - _self_
  - override /model: spdnet

data:
  _target_: manifoldnorm.data_prep.spd.recipe.own_matrices
  path: ???
  name: null # in run folders and reports; spd- and the file's name by default
  holds: auto # matrices, or signals (channels, time)
  shrinkage: auto # or the share of the scaled identity to mix into every matrix

folds: 5
split:
  test_size: null
