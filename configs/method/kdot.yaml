_target_: statevc_baselines.kdot.KDot
name: kdot
label: kDOT
reading: no code was released, so the cosine cost, the regulariser and the stopping rule are ours
strength: 1.0
k: 4
regulariser: 0.1
