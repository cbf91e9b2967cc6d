# Moving MNIST, digits travelling at 30 or 60 degrees
defaults: [mnist-10-15-20, _self_]
angles: [30, 60]
