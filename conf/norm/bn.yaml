# Batch norm: one mean for each channel, over the batch
defaults: [ln, _self_]
kind: bn
momentum: 0.1
average: geodesic # how a closed-form mean is tracked; or linear
