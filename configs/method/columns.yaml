# Finished audio: a system for each column of paths in a table of pairs.
_target_: statevc_bench.systems.finished.Column
name: Columns
path: ${oc.select:data.path,null}  # the table
names: null  # the columns to take; null for all that name audio files
