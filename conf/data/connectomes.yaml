# @package _global_
# Your own connectomes: a folder with time series or a matrix for each subject. See docs/connectomes.md.
defaults:
  - _self_
  - override /model: connectomenet

data:
  _target_: manifoldnorm.data_prep.connectomes.own_connectomes
  path: ???
  name: null # in run folders and reports; connectomes- and the folder's name by default
  pattern: null # chooses files and may mark the subject, such as '*seg-Gordon*_timeseries'
  holds: auto # series, covariances, correlations or fisher-z
  transpose: false # whether series have a row for each region
  shrinkage: auto # towards the identity: Ledoit and Wolf's for series, 0.1 for matrices
  regions: null # a file of the regions' names, in place of the tables' header

  labels: null # the table of subjects; the folder's participants.tsv by default
  label: null # its column to learn; by default the diagnosis or the group
  target: auto # class, or number for a quantity
  domain: site # under norm=domain, the columns that make one
  columns: [] # more to keep, beside the site and the family
  split_columns: ["${split.by}", "${split.within}", "${data.domain}"] # are kept too
  exclude: []
  skip_unlabelled: false

folds: 5
split:
  test_size: null
