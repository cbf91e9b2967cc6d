# Simulated diffusion scans whose fibres cross at 60° or 75°
defaults:
  - dmri/preprocessing@_here_
  - dmri/region@_here_
  - _self_

_target_: manifoldnorm.data_prep.dmri.phantom.phantom
per_class: 200
target: auto  # number learns the angle itself, in place of the class
seed: 0
spot: false  # the classes differ only in one small place off the centre; region=spot or around holds it
size: auto  # 8, or what the region needs
