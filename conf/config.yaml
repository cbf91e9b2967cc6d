# Every setting of `mnorm prepare-data` and `mnorm train`. docs/commands.md describes them.
defaults:
  - _self_
  - manifold: auto
  - norm: none
  - trainer: default
  - model: manifoldnet-gn
  - data: mnist-10-15-20 # after the model, so that a data set can choose another by default
  - logger: none
  - experiment: null
  - launcher: serial
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0 # decides the split, the initial weights and the order of the batches
fold: 0
folds: 10
smoke: null # true labels a run that only checks the machinery

split:
  # null cuts the data into `folds` folds; a share or a count draws `folds` random splits;
  # 0 trains a final model on every sample.
  test_size: ${by_kind.${kind}.test_size}
  train_size: null # a share or a count of the training samples to keep, for a learning curve
  method: null # stratified; leave-one-out; or group-k-fold, scikit-learn's, unshuffled
  groups: true # keep each group, such as a family, on one side when the data has groups
  by: null # the column of those groups; by default group, else subject or the like
  test: null # values of that column to test on, such as [5]
  validation: null # and values to validate on after each epoch
  within: null # a column: a model is trained for each of its values
  shuffle_labels: false # a control, which should score chance

paths:
  data: ./data
  runs: ./runs

# What a sample holds. It is filled in from the data, and selects the defaults below and
# the model's `tuned` values.
kind: ???
by_kind:
  clips: {test_size: null, batch_size: 50}
  signals: {test_size: null, batch_size: 64}
  spd: {test_size: 0.1, batch_size: 4}
  sphere: {test_size: 0.1, batch_size: 4}

hydra:
  output_subdir: null
  sweep:
    subdir: .
