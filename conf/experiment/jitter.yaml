# @package _global_
# The three-class task at one speed, and with each clip's speed drawn within ±15%
# `mnorm reproduce jitter` adds residual networks that see four frames at once.
hydra:
  sweeper:
    params:
      model: manifoldnet-gn,manifoldnet-bn,manifoldnet-le-bn,manifoldnet
      data.jitter: 0,0.15
      fold: range(10)
