# @package _global_
# pyRiemann's minimum distance to mean, tuned inside the training samples. See docs/classical.md
model:
  _target_: manifoldnorm.models.networks.MDM
  candidates: null # all that suit the signals, of raw, broad, motor, four, six, narrow and xdawn
  bands: null # or one filter bank in Hz, such as [[8, 13], [13, 30]]
  shrinkages: ${.tuned.${kind}.shrinkages} # candidates are compared at the first
  tuned:
    signals: &fitted_once
      shrinkages: [0.01, 0.001, 0.1]
      norm_scale: false
      norm_bias: false
      norm_variance: true
      domain_prior: 0
      epochs: 1
      batch_size: 256
    spd:
      <<: *fitted_once
      shrinkages: [0, 0.01, 0.1] # data.shrinkage has made them definite
      # Shrunk beyond Ledoit and Wolf's share, and adapted as connectomenet is
      connectomes: {shrinkages: [0, 0.3], norm_mean: gah, norm_variance: false, batch_size: 64}
