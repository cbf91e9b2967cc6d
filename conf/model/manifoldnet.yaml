# ManifoldNet: weighted-mean convolutions, with any norm between them
_target_: manifoldnorm.models.networks.ManifoldNet
channels: ${.tuned.${kind}.channels}
depth: null # convolutions in all; by default one for each entry of channels
kernel_size: ${.tuned.${kind}.kernel_size}
stride: ${.tuned.${kind}.stride}
padding: ${.tuned.${kind}.padding}
conv_mean: recursive
head: ${oc.select:model.tuned.${kind}.head,distances} # mean+distances and tangent also see where a sample lies
head_norm: null # ln standardises each sample's features alone, and not over the batch
front_end: {frames: 1, channels: 8, kernel_size: 5, stride: 3} # from clips to SPD matrices

# For each kind of data: the sizes above, and any key of trainer/default.yaml.
tuned:
  clips: {channels: [4, 8, 16], kernel_size: 3, stride: 2, padding: 0, epochs: 20, lr: 0.02}
  spd: &fields
    channels: [4, 8, 16]
    kernel_size: 3
    stride: 2
    padding: 1
    epochs: 20
    lr: 0.01
    batch_size: 8
    region: {head: mean+distances} # a tract may change alike throughout, which moves no distance
  sphere: *fields
