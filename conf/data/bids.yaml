# Diffusion scans of a BIDS data set or a QSIPrep tree as ODF or tensor volumes
defaults:
  - dmri/preprocessing@_here_
  - dmri/region@_here_
  - dmri/selection@_here_
  - _self_

_target_: manifoldnorm.data_prep.dmri.bids.bids
root: ???
labels: null  # participants.tsv under the root, or beside its derivatives folder
select: null  # chooses among a subject's scans, such as ses-01_dir-AP
label: sex
convention: auto  # the axes of the bvecs: fsl, image or world
