# Log-Euclidean batch norm, whatever metric the other layers use
defaults: [bn, _self_]
kind: le-bn
