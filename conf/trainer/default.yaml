# A model's `tuned` values for the kind of data come first, then the defaults written here.
epochs: ${oc.select:model.tuned.${kind}.epochs,20}
epoch_steps: null # steps in an epoch; by default one pass over the training samples
batch_size: ${oc.select:model.tuned.${kind}.batch_size,${by_kind.${kind}.batch_size}}
batch_domains: ${oc.select:model.tuned.${kind}.batch_domains,4} # in a batch, under norm=domain
optimizer: ${oc.select:model.tuned.${kind}.optimizer,adam} # adamw, sgd, adadelta, adagrad
lr: ${oc.select:model.tuned.${kind}.lr,0.005} # the peak, under one-cycle
momentum: ${oc.select:model.tuned.${kind}.momentum,0.9} # Nesterov's in SGD, beta1 in Adam
weight_decay: ${oc.select:model.tuned.${kind}.weight_decay,0.0}
schedule: ${oc.select:model.tuned.${kind}.schedule,one-cycle} # constant, ramp, exponential
warmup: ${oc.select:model.tuned.${kind}.warmup,0.3} # the share of one-cycle or ramp spent rising
max_grad_norm: ${oc.select:model.tuned.${kind}.max_grad_norm,null}
class_weight: balanced # each class counts equally in the loss; null for each sample
# A share or a count of the training samples to score on, in place of the test set. With patience
# they choose the epoch instead, and the test set is scored.
validation: ${oc.select:model.tuned.${kind}.validation,null}
patience: ${oc.select:model.tuned.${kind}.patience,null}
plateau: ${oc.select:model.tuned.${kind}.plateau,null} # the rate halves after more epochs than this with no lower validation loss
device: auto # cpu, cuda, cuda:1
