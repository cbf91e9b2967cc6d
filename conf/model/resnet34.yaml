# 3-D ResNet34 on the coordinates of each voxel: the Euclidean baseline of Table 2
_target_: manifoldnorm.models.networks.ResNet34
tuned:
  sphere:
    epochs: 30
    lr: 0.001
    phantom: {lr: 0.03, batch_size: 20} # docs/diffusion-mri.md has the method
  spd: {epochs: 30, lr: 0.001}
