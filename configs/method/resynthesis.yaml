_target_: statevc_bench.systems.anchors.Resynthesis
name: resynthesis
label: Resynthesis
anchor: true
