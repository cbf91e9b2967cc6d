# @package _global_
# 12 layers with and without a norm, at three rates. `mnorm reproduce depth` adds residual networks
folds: 5
model:
  depth: 12
  tuned: # the two networks differ only in the residual connections
    clips: {channels: [4], padding: 1, epochs: 10, batch_size: 25}

hydra:
  sweeper:
    params:
      model: manifoldnet-gn,manifoldnet-bn,manifoldnet
      trainer.lr: 0.02,0.1,0.5
      fold: range(5)
