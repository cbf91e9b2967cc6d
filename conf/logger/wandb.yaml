# Weights & Biases, beside the local records
name: wandb
project: manifoldnorm
entity: null
group: null # the experiment's name by default, or else the data set's
offline: false
