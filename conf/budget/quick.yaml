# A smoke run of minutes, whose scores mean nothing
rules:
  - {repeats: 1, set: {smoke: true, trainer.epochs: 2}}
  - {when: {experiment: [table1, jitter]}, set: {data.per_class: 200}}
  - {when: {experiment: [depth]}, set: {data.per_class: 30}}
  - {when: {data: [phantom]}, set: {data.per_class: 10}}
  - {when: {data: [wishart, inverse-wishart]}, set: {data.size: 16}}
  - {when: {experiment: [authors]}, set: {data.per_class: 30}}
  - when: {experiment: [scarcity, batch, contrast]}
    set: {data.per_class: 300, data.test_per_class: 10, trainer.epoch_steps: 2}
