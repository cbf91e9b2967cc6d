# Which voxels of a scan make its sample.
region: null  # a mask or an atlas, with {subject} for each one's own, or brain; else the central cube
region_labels: []  # the atlas's values that make the region
size: auto  # voxels along each axis, as one number or [x,y,z]: 32, or what the region needs
stride: 1  # keeps every n-th voxel
