# LSTM behind a CNN
_target_: manifoldnorm.models.networks.LSTM
frames: 5
channels: [10, 15]
kernel_size: 5
units: 10
tuned:
  clips:
    epochs: 15
    lr: 0.0007
    batch_size: 25
    max_grad_norm: 1.0
    authors: {optimizer: adadelta, lr: 0.9, schedule: exponential, epochs: 200} # for experiment=authors
