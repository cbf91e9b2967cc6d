# Layer norm: one mean for each sample
kind: ln
mean: ${oc.select:model.tuned.${kind}.norm_mean,karcher} # or recursive; on SPD also armagnac, arithmetic, harmonic, gah
scale: ${oc.select:model.tuned.${kind}.norm_scale,true}
bias: ${oc.select:model.tuned.${kind}.norm_bias,true} # on SPD also softplus
share: layer # who has its own scale and bias: channel, group or layer
normalize_variance: ${oc.select:model.tuned.${kind}.norm_variance,false}
eps: 1e-5
