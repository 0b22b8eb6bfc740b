_target_: statevc_baselines.knnvc.KnnVC
name: knnvc
label: kNN-VC
reading: no silence trimming and no loudness normalisation, unlike its release
strength: 1.0
k: 4
