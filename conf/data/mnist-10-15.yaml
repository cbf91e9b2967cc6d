# Moving MNIST, digits travelling at 10 or 15 degrees
defaults: [mnist-10-15-20, _self_]
angles: [10, 15]
