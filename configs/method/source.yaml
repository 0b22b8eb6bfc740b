_target_: statevc_bench.systems.anchors.Source
name: source
label: Source audio
anchor: true
