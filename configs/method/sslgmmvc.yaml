_target_: statevc_baselines.sslgmmvc.SslGmmVC
name: sslgmmvc
label: SSL-GMMVC
reading: fitted on the one source and the one reference, with 4 neighbours and no silence trimming
strength: 1.0
neighbours: 4
