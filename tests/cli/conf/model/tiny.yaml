# A test network
_target_: cli.tiny_net.TinyNet
dropout: 0.25
batch_norm: true
fail: false
tuned:
  clips: {epochs: 3, lr: 0.01, batch_size: 8}
  sphere: {epochs: 3, lr: 0.05}
