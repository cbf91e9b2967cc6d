# Batch norm: one mean for each channel, over the batch
defaults: [ln, _self_]
kind: bn
momentum: 0.1
