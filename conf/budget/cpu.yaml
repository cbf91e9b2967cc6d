# Hours on a CPU. The runs under results/ were made with this budget.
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
  manifoldnet-gn: 3.5
  manifoldnet-bn: 3.5
  manifoldnet-le-bn: 1.4
  manifoldnet: 2.9
  mvc-net: 2
  manifold-dcnn: 9.3
  spd-sru: 6.2
  tt-gru: 3.1
  tt-lstm: 3.7
  sru: 14
  lstm: 16
