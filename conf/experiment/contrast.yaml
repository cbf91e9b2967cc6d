# @package _global_
# The four ManifoldNets, tested on clips of the same, half and a quarter of the contrast
defaults:
  - /fixed-test
  - _self_

hydra:
  sweeper:
    params:
      model: manifoldnet-gn,manifoldnet-bn,manifoldnet-le-bn,manifoldnet
      data.test_contrast: 1,0.5,0.25
      seed: range(5)
