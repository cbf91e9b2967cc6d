# @package _global_
# The four ManifoldNets in batches of 2, 4 and 50, at rates that go with the root of that
defaults:
  - /fixed-test
  - _self_

model:
  head_norm: ln # or the head would be a batch norm in every network

hydra:
  sweeper:
    params:
      model: manifoldnet-gn,manifoldnet-bn,manifoldnet-le-bn,manifoldnet
      trainer: "{batch_size:2,lr:0.004},{batch_size:4,lr:0.0057},{batch_size:50,lr:0.02}"
      seed: range(5)
