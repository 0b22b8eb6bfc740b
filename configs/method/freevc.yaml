_target_: statevc_baselines.freevc.method.FreeVC
name: freevc
label: FreeVC
needs_stack: paper
seed: 0
