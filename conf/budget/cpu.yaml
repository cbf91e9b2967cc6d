# Hours on a CPU: three folds or five seeds, and ten folds for ManifoldNet on the hardest task
rules:
  - {repeats: 3}
  - {when: {experiment: [armagnac]}, repeats: 5}
  - when:
      experiment: [table1]
      data: [mnist-10-15-20]
      model: [manifoldnet-gn, manifoldnet-bn, manifoldnet-le-bn, manifoldnet]
    repeats: 10

# A model of Table 1 gets its own epochs or, if fewer, as many as fit in `seconds_per_run`.
# The costs are stored, not timed afresh, so that a continued command plans the same runs.
seconds_per_run: 600
seconds_per_epoch: # three classes, one thread; docs/reproducing.md has the method
  manifoldnet-gn: 4.3
  manifoldnet-bn: 4.5
  manifoldnet-le-bn: 1.7
  manifoldnet: 4.2
  mvc-net: 2.4
  manifold-dcnn: 14
  spd-sru: 11
  tt-gru: 3.9
  tt-lstm: 4.5
  sru: 18
  lstm: 18
