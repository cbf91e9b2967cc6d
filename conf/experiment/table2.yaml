# @package _global_
# Table 2: four models, ten random splits of HCP or of the data given
defaults:
  - override /data: hcp

hydra:
  sweeper:
    params:
      model: manifoldnet-gn,manifoldnet-bn,manifoldnet,resnet34
      fold: range(10)
