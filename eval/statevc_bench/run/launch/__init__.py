"""Where a run's jobs are worked on: in this process, in local workers or on Slurm."""
