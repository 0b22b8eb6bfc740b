_target_: statevc_bench.corpora.speakers.Speakers
path: ???
root: null  # holds LibriSpeech's splits, which only USCF's fit needs; null downloads
fit_split: dev-clean
