# Hours on a CPU.
rules:
  - {repeats: 3}
  - {when: {experiment: [armagnac, scarcity, batch, contrast]}, repeats: 5}
  - {when: {experiment: [authors]}, repeats: 1}
  - {when: {experiment: [eeg]}, repeats: null}
  - when:
      experiment: [table1]
      data: [mnist-10-15-20]
      model: [manifoldnet-gn, manifoldnet-bn, manifoldnet-le-bn, manifoldnet]
    repeats: 10
  - when:
      experiment: [table1]
      data: [mnist-30-60, mnist-10-15]
      model: [mvc-net, manifold-dcnn, spd-sru, tt-gru, tt-lstm, sru, lstm]
    repeats: 2
  - {when: {experiment: [depth]}, repeats: 2}
  - {when: {experiment: [depth], trainer.lr: ["0.02"]}, repeats: 3}
  - {when: {experiment: [depth]}, set: {data.per_class: 300}}

# A model of Table 1 gets its own epochs or, if fewer, as many as fit in `seconds_per_run`.
# The costs are stored, not timed afresh, so that a continued command plans the same runs.
seconds_per_run: 600
seconds_per_epoch: # the medians of our Table 1 on three classes, on one thread
  manifoldnet-gn: 2.9
  manifoldnet-bn: 2.8
  manifoldnet-le-bn: 1.3
  manifoldnet: 2.6
  mvc-net: 1.9
  manifold-dcnn: 8.4
  spd-sru: 5.5
  tt-gru: 3
  tt-lstm: 4.1
  sru: 14
  lstm: 15
