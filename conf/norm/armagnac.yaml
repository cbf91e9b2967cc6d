# ARMAGNAC: batch norm about a learned point between the harmonic and arithmetic means
defaults: [bn, _self_]
kind: armagnac
mean: armagnac
scale: false
