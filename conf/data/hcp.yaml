# HCP Young Adult diffusion scans as ODF or tensor volumes (Table 2)
defaults:
  - dmri/preprocessing@_here_
  - dmri/region@_here_
  - dmri/selection@_here_
  - _self_

_target_: manifoldnorm.data_prep.dmri.hcp.hcp
root: ???  # holds <subject>/T1w/Diffusion
labels: ???  # the subject table
convention: auto  # the axes of the bvecs: fsl, image or world
