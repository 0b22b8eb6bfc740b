"""Workers on this machine: one per GPU, or several that share its cores."""

import contextlib
import dataclasses
import itertools
import os
import signal
from collections.abc import Sequence
from pathlib import Path

import psutil

from statevc.compute.runtime import Runtime
from statevc.io.settings import Count, settings
from statevc_bench.run.launch.shards import Shard
from statevc_bench.run.launch.workers import Submitted, Workers
from statevc_bench.run.workspace import Workspace

MAX_DEFAULT_CPU_WORKERS = 8  # each takes about 2 GB
NO_TIMEOUT_MINUTES = 10 * 365 * 24 * 60  # submitit's default is 2 minutes
GRACE_SECONDS = 3  # for an interrupted worker to save its work


def _gpus(runtime: Runtime) -> list[str]:
    import torch

    if runtime.device.type != "cuda":
        return []
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(i) for i in range(count)]


@settings
class Local(Workers):
    workers: Count | None = None

    def count(self, workspace: Workspace) -> int:
        import torch

        cores = min(torch.get_num_threads(), MAX_DEFAULT_CPU_WORKERS)
        return self.workers or len(_gpus(workspace.runtime)) or cores

    def submit(self, shards: list[Shard], folder: Path) -> list[Submitted]:
        import submitit
        import torch

        executor = submitit.LocalExecutor(folder)
        executor.update_parameters(timeout_min=NO_TIMEOUT_MINUTES, stderr_to_stdout=True)
        gpus = _gpus(dataclasses.replace(shards[0].runtime))  # a copy, or its device is pickled
        threads = max(torch.get_num_threads() // len(shards), 1)
        placed = [
            dataclasses.replace(shard, threads=threads, gpu=gpu, submitter=os.getpid())
            for shard, gpu in zip(shards, itertools.cycle([*gpus] or [None]), strict=False)
        ]
        # submitit's controllers inherit this, and so print no traceback on Ctrl-C.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            return [executor.submit(shard) for shard in placed]
        finally:
            signal.signal(signal.SIGINT, handler)

    def alive(self, submitted: Sequence[Submitted]) -> list[bool]:
        return [not job.done() for job in submitted]

    def cancel(self, submitted: Sequence[Submitted]) -> None:
        controllers = [psutil.Process(int(job.job_id)) for job in submitted if not job.done()]
        workers = [worker for own in controllers for worker in own.children(recursive=True)]
        _send(signal.SIGINT, workers)
        _, left = psutil.wait_procs([*workers, *controllers], timeout=GRACE_SECONDS)
        _send(signal.SIGKILL, left)


def _send(number: int, processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
