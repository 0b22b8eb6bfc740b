_target_: statevc_bench.run.launch.local.Local
workers: null  # null: one per GPU; without a GPU, one per core, up to 8
