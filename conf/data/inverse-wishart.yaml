# @package _global_
# The same task with inverse Wishart matrices
defaults: [wishart, _self_]

data:
  inverse: true
