# @package _global_
# The four recurrent baselines under their authors' optimisers and epochs
model:
  tuned:
    clips:
      epochs: ${model.tuned.clips.authors.epochs}
trainer:
  optimizer: ${model.tuned.clips.authors.optimizer}
  lr: ${model.tuned.clips.authors.lr}
  schedule: ${model.tuned.clips.authors.schedule}
  batch_size: 50
  max_grad_norm: null

hydra:
  sweeper:
    params:
      model: tt-gru,tt-lstm,sru,lstm
      fold: range(10)
