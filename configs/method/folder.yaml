_target_: statevc_bench.systems.folder.Folder
name: folder
label: null  # null for the name
path: ???  # holds <source>_to_<reference>.wav
