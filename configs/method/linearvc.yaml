_target_: statevc_baselines.linearvc.LinearVC
name: linearvc
label: LinearVC
reading: fitted on the one source and the one reference, not on minutes of speech
strength: 1.0
max_frames: 8192
