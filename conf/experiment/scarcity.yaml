# @package _global_
# Eleven models on 10 to 300 training clips a class, each for 600 steps
defaults:
  - /fixed-test
  - _self_

model:
  tuned:
    clips: {epochs: 20}
trainer:
  epoch_steps: 30
  batch_size: 30

hydra:
  sweeper:
    params:
      model: >-
        manifoldnet-gn,manifoldnet-bn,manifoldnet-le-bn,manifoldnet,mvc-net,manifold-dcnn,spd-sru,
        tt-gru,tt-lstm,sru,lstm
      split.train_size: 30,90,300,900
      seed: range(5)
