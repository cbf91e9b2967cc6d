# Oliva's statistical recurrent unit, behind a CNN
_target_: manifoldnorm.models.networks.SRU
frames: 1
channels: [10, 5]
kernel_size: 5
units: 80
layers: 2
scales: [0.01, 0.25, 0.5, 0.9, 0.99]
tuned:
  clips:
    epochs: 10
    lr: 0.003
    batch_size: 25
    max_grad_norm: 1.0
    authors: {optimizer: adagrad, lr: 0.01, schedule: exponential, epochs: 200} # for experiment=authors
