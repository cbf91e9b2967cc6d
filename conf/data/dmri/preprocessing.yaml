# How a diffusion scan becomes a sample.
representation: odf  # or tensor
model: auto  # shore for several shells, csa for one
order: null  # 6 for SHORE and 8 for CSA, lowered to what the directions support
shell: null  # a b-value: use only that shell and the b0s
sphere: symmetric362  # or hemisphere
workers: null  # subjects prepared at once; the number of cores, up to 8
