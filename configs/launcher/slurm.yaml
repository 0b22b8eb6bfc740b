_target_: statevc_bench.run.launch.slurm.Slurm
workers: 8  # jobs in the array
partition: null
account: null
minutes: 120  # a job that runs out of time is requeued
gpus: 1  # these three are per job
cpus: 4
memory_gb: 16  # null to leave --mem out
options: {}  # any other sbatch option: +launcher.options.qos=high
