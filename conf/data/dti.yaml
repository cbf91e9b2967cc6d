# Diffusion tensors that FSL, MRtrix or another program has fitted
defaults:
  - dmri/region@_here_
  - dmri/selection@_here_
  - _self_

_target_: manifoldnorm.data_prep.dmri.dti.dti
root: ???
pattern: "{subject}/**/*tensor.nii*"  # each subject's image, from the root
mask: null  # each one's brain mask, as in masks/{subject}.nii.gz; by default one beside the image
labels: null  # participants.tsv under the root
label: sex
tensor_format: auto  # fsl, mrtrix or nifti; auto reads only an image whose header tells
convention: auto  # the tensors' axes (fsl, image or world), if not those of the format's program
unit: mm2/s  # or um2/ms, um2/s, m2/s
workers: null  # subjects prepared at once; the number of cores, up to 8
