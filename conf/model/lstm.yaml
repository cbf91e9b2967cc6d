# LSTM behind a CNN
_target_: manifoldnorm.models.networks.lstm.LSTM
frames: 5
channels: [10, 15]
kernel_size: 5
units: 10
tuned:
  clips: {epochs: 10, lr: 0.002}
