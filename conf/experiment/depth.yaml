# @package _global_
# ManifoldNet of 3, 6 and 12 layers, with and without a norm
model: # every layer keeps the clip's length, so that any number of them fits
  stride: 1
  padding: 1
  tuned: # twelve such layers cost eight times the usual three
    clips: {epochs: 10, batch_size: 25}

hydra:
  sweeper:
    params:
      model: manifoldnet-gn,manifoldnet-bn,manifoldnet
      model.channels: "[4,4,4],[4,4,4,4,4,4],[4,4,4,4,4,4,4,4,4,4,4,4]"
      fold: range(10)
