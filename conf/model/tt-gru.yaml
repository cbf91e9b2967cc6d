# GRU on raw pixels, whose input matrix is a tensor train
_target_: manifoldnorm.models.networks.TTGRU
input_modes: null # the factors of a frame's size; null gives [4, 8, 8, 16] for 64 x 64
hidden_modes: [4, 4, 4, 4]
rank: 4
dropout: 0.25
tuned:
  clips:
    epochs: 20
    lr: 0.005
    batch_size: 25
    max_grad_norm: 1.0
    authors: {optimizer: adam, lr: 0.0001, schedule: constant, epochs: 400} # for experiment=authors
