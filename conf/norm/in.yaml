# Instance norm: one mean for each channel of each sample
defaults: [ln, _self_]
kind: in
