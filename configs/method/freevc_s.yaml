_target_: statevc_baselines.freevc.method.FreeVCS
name: freevc_s
label: FreeVC-S
needs_stack: paper
seed: 0
