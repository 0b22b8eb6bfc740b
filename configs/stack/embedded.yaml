name: embedded
backbone:
  _target_: statevc.backbones.world.World
  frame_ms: 10
  coefficients: 24
speaker_judge:
  _target_: statevc_bench.judges.ge2e.Ge2e
uscf_rank: 16
