_target_: statevc_bench.corpora.lists.SeedTts
path: ???
root: null  # holds LibriSpeech's splits, which only USCF's fit needs; null downloads
fit_split: dev-clean
