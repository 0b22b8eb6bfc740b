# seed-tts-eval's scorer for English.
defaults:
  - paper
  - _self_

speaker: simo
recogniser: whisper-large-v3
decoding: generate
normaliser: seedtts
pooling: utterances
