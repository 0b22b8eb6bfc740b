defaults:
  - _self_
  - experiment: single
  - method: statevc
  - stack: paper
  - data: librispeech
  - judge: paper
  - launcher: inline

# Each takes a value or a list, and lists combine as a grid.
# +sweep.<setting> sweeps any other setting of the method.
sweep:
  lambda: null
  k_max: null
  reference_seconds: null
  transform: null

pairs:
  set: all  # or quick: 10 balanced pairs per speaker, 400 on test-clean
  limit: null  # the first N pairs of that set; null for all
  seed: 0  # a list repeats the run on each draw

# What every system is given. A list makes a run for each value, and a robustness plot.
condition:
  reference_seconds: null
  reference_snr: null  # dB
  source_snr: null  # dB
  noise: null  # a folder of noise recordings; null for babble from data.fit_split

audio:
  keep: 40  # pairs whose audio is saved, or all

skip: []  # methods or systems to leave out of the experiment
compare_to: null  # the system that differences are taken against; null for StateVC
device: auto  # auto, cpu or cuda
precision: auto  # fp32 is exact; auto has Whisper in 16 bits on a GPU; fast uses them wherever it can
dry_run: false
download_only: false
debug: false  # run your own class in this process, and stop at its first error
speed: false  # also time each system alone, for the columns RTF and Memory

models_dir: null  # null for cache_dir/models
cache_dir: null  # null for ~/.cache/statevc
output_dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}
