_target_: statevc_bench.systems.anchors.Target
name: target
label: Real target speech
anchor: true
