_target_: statevc_bench.corpora.librispeech.Demo
