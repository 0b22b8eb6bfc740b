language: null  # English, and sources that aren't are refused; en skips that check
task: transcribe
decoding: greedy  # or transcribe: whisper.transcribe, seeded, with its retries
# Any of: sim_others, sim_source, eer, f0, mos, wav2vec2, whisper-<size>, ge2e, xvector, file.py:Class
extra: []
