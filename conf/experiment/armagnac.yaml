# @package _global_
# SPDNet with five estimators of the batch's mean and with no norm: two Wishart sets, five seeds
defaults:
  - override /data: wishart
  - override /model: spdnet
  - override /norm: bn

norm:
  bias: softplus # as in the authors' library

hydra:
  sweeper:
    params:
      norm: >-
        {kind:none},{mean:karcher},{mean:arithmetic},{mean:harmonic},{mean:gah},
        {kind:armagnac,mean:armagnac}
      data: wishart,inverse-wishart
      seed: 42,123,456,789,1011
