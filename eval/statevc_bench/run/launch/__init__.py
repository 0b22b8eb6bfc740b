"""Where a run's clips are worked on: in this process, in local workers or on Slurm."""
