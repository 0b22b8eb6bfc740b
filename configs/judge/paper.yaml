speaker: null  # gives SIM: null for the stack's own, or simo, xvector, ge2e
recogniser: whisper-base  # gives WER and CER: whisper-<size> or wav2vec2
language: null  # any of Whisper's. null is English, and refuses sources that aren't
task: transcribe
# greedy; transcribe: whisper.transcribe, seeded, with its retries; generate: as in transformers
decoding: greedy
normaliser: whisper  # or seedtts
pooling: edits  # all edits over all words; or utterances: the mean of their rates
# Any of: simo, utmos, dnsmos, mos, sim_others, sim_source, eer, f0, wav2vec2, whisper-<size>,
# ge2e, xvector, file.py:Class
extra: []
