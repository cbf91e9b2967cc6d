# @package _global_
# One run after another
