name: paper
backbone:
  _target_: statevc.backbones.paper.WavLMHifiGan
speaker_judge:
  _target_: statevc_bench.judges.xvector.XVector
uscf_rank: 75
