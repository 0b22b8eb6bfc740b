_target_: statevc_bench.run.launch.base.Inline
