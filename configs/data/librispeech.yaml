_target_: statevc_bench.corpora.librispeech.LibriSpeech
root: null  # the folder that holds the splits; null downloads them into cache_dir
split: test-clean
fit_split: dev-clean  # for USCF
