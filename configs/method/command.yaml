# A program that gets a table of pairs, and writes each row's `output`.
_target_: statevc_bench.systems.command.Command
name: command
label: null  # null for the name
run: ???  # such as: python convert.py --list {manifest}
