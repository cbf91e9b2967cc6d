# @package _global_
# 3,000 test clips that no seed changes. Each seed draws its training clips from 3,000 others.
data:
  test_per_class: 1000
split:
  by: part
  test: [test]
  train_size: 900
