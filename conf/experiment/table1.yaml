# @package _global_
# With -m, the ManifoldNet rows of Table 1: three tasks, ten folds
hydra:
  sweeper:
    params:
      model: manifoldnet-gn,manifoldnet-bn,manifoldnet-le-bn,manifoldnet
      data: mnist-30-60,mnist-10-15,mnist-10-15-20
      fold: range(10)
