defaults:
  - statevc
  - _self_

_target_: statevc_baselines.separate_gmms.SeparateGmms
name: separate_gmms
label: Separate GMMs
reading: both sides take the smaller of their two K, and Hungarian matching minimises the squared distance between means
transform: block
matching: hungarian  # or index
