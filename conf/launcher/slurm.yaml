# @package _global_
# A SLURM job array through submitit: one GPU a run, requeued when pre-empted or out of time
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    name: mnorm
    gpus_per_node: 1
    cpus_per_task: 4
    mem_gb: 16
    timeout_min: 240
    max_num_timeout: 20
