_target_: statevc_baselines.uscf.UscfFit
name: uscf
label: USCF
reading: no W1 was released, so we fit it; the reference is cut at 500 frames
strength: 1.0
rank: ${stack.uscf_rank}
max_frames: 500
