# Group norm: one mean for each group of channels of each sample
defaults: [ln, _self_]
kind: gn
group_size: 4
