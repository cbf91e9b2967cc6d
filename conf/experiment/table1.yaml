# @package _global_
# Table 1: eleven models, three tasks, ten folds
hydra:
  sweeper:
    params:
      model: >-
        manifoldnet-gn,manifoldnet-bn,manifoldnet-le-bn,manifoldnet,mvc-net,manifold-dcnn,spd-sru,
        tt-gru,tt-lstm,sru,lstm
      data: mnist-30-60,mnist-10-15,mnist-10-15-20
      fold: range(10)
