_target_: statevc_baselines.mklvc.MklVC
name: mklvc
label: MKL-VC
strength: 1.0
k: 2
