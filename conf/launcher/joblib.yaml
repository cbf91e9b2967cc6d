# @package _global_
# Runs side by side on this machine: one for each GPU, or else for each core
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: ${parallel_runs:${trainer.device}}
    batch_size: 1
