"""Workers as a Slurm array. The array outlives its submitter, and the same command rejoins it."""

import dataclasses
import json
import logging
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import field
from pathlib import Path
from typing import Any

from statevc.compute.runtime import Arithmetic, Runtime
from statevc.io.errors import UserError
from statevc.io.settings import Count, Whole, settings
from statevc_bench.run.launch.shards import Shard
from statevc_bench.run.launch.workers import Submitted, Workers
from statevc_bench.run.workspace import Workspace
from statevc_bench.store.segments import jobs_folder

log = logging.getLogger("statevc")
MAX_REQUEUES = 100  # after running out of time; pre-emption is always requeued
QUEUE_POLL_SECONDS = 10
_ARRAY = "array.json"


class _Queue:
    """This user's jobs, from squeue, which works on clusters that keep no accounts for sacct."""

    def __init__(self) -> None:
        self._ids: set[str] | None = None
        self._asked = -float(QUEUE_POLL_SECONDS)

    def forget(self) -> None:
        self._ids, self._asked = None, time.monotonic()

    def may_hold(self, job_id: str, cluster: list[str]) -> bool:
        if time.monotonic() - self._asked >= QUEUE_POLL_SECONDS:
            command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i", *cluster]
            answer = subprocess.run(command, capture_output=True, text=True, check=False)
            self.forget()
            # A busy controller's silence doesn't mean that the jobs are gone.
            self._ids = None if answer.returncode else set(answer.stdout.split())
        return self._ids is None or job_id in self._ids


_queue = _Queue()


def _hide_allocation() -> None:
    """Hide the job that the submitter runs in, whose CPUs and memory new jobs would inherit.

    submitit's `clean_env` also hides SLURM_CONF, without which sbatch may find no cluster.
    """
    own = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
    if "SLURM_JOB_ID" in os.environ:
        for name in list(os.environ):
            if name.startswith("SLURM_") and not name.startswith(own):
                del os.environ[name]


@settings
class Slurm(Workers):
    workers: Count = 8
    partition: str | None = None
    account: str | None = None
    minutes: Count = 120
    gpus: Whole = 1
    cpus: Count = 4
    memory_gb: Count | None = 16  # None for a cluster that wants --mem-per-cpu
    options: dict[str, Any] = field(default_factory=dict)  # any other sbatch option

    runs_here = False

    def check(self) -> None:
        if missing := [name for name in ("sbatch", "srun", "squeue") if not shutil.which(name)]:
            raise UserError(f"launcher=slurm: {missing[0]} isn't on PATH; here, use launcher=local")

    @property
    def _cluster(self) -> list[str]:
        """The flag that leads squeue and scancel to where the jobs were sent."""
        name = self.options.get("clusters") or self.options.get("cluster")
        return [f"--clusters={name}"] if name else []

    def count(self, workspace: Workspace) -> int:
        return self.workers

    def rejoin(self, workspace: Workspace, run: str) -> None:
        for record in jobs_folder(workspace.store.folder.parent).glob(f"{run}-*/{_ARRAY}"):
            self._rejoin(record)
        workspace.store.refresh()

    def _on_gpu(self, workspace: Workspace) -> bool:
        return bool(self.gpus) and workspace.runtime.requested_device != "cpu"

    def arithmetic(self, workspace: Workspace) -> Arithmetic:
        return "fp16" if self._on_gpu(workspace) else "fp32"  # the nodes' processors are unknown

    def worker_runtime(self, workspace: Workspace) -> Runtime:
        # A job that was given a GPU and can't use it should fail, not crawl.
        device = "cuda" if self._on_gpu(workspace) else "cpu"
        return dataclasses.replace(workspace.runtime, requested_device=device)

    def _rejoin(self, record: Path) -> None:
        import submitit

        earlier = json.loads(record.read_text())
        submitted: list[Submitted] = [submitit.SlurmJob(record.parent, id) for id in earlier["ids"]]
        if any(self.alive(submitted)):
            log.info("waiting for jobs %s, which this command submitted", ", ".join(earlier["ids"]))
            self.wait(submitted, record.parent, earlier["clips"])
        shutil.rmtree(record.parent, ignore_errors=True)

    def submit(self, shards: list[Shard], folder: Path) -> list[Submitted]:
        import submitit
        from submitit.core.utils import FailedJobError

        executor = submitit.SlurmExecutor(folder, max_num_timeout=MAX_REQUEUES)
        executor.update_parameters(
            job_name="statevc",
            partition=self.partition,
            account=self.account,
            time=self.minutes,
            gres=f"gpu:{self.gpus}" if self.gpus else None,
            cpus_per_task=self.cpus,
            mem=self.memory_gb and f"{self.memory_gb}G",
            srun_args=[f"--cpus-per-task={self.cpus}"],  # Slurm 22.05's srun doesn't inherit it
            stderr_to_stdout=True,
            additional_parameters={"requeue": True, **self.options},
        )
        _hide_allocation()
        try:
            with executor.batch():
                submitted = [
                    executor.submit(dataclasses.replace(s, threads=self.cpus)) for s in shards
                ]
        except FailedJobError as error:
            raise UserError(f"Slurm refused the jobs: {str(error).strip()}") from None
        _queue.forget()
        ids, clips = [job.job_id for job in submitted], sum(len(shard.clips) for shard in shards)
        (folder / _ARRAY).write_text(json.dumps({"ids": ids, "clips": clips}))
        log.info("submitted Slurm jobs %s; their logs are in %s", ", ".join(ids), folder)
        return submitted

    def alive(self, submitted: Sequence[Submitted]) -> list[bool]:
        return [
            not job.paths.result_pickle.exists() and _queue.may_hold(job.job_id, self._cluster)
            for job in submitted
        ]

    def cancel(self, submitted: Sequence[Submitted]) -> None:
        subprocess.run(["scancel", *self._cluster, *(job.job_id for job in submitted)], check=False)
