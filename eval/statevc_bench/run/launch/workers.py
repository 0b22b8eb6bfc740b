"""What the local and Slurm launchers share: submit shards, show progress, collect outcomes."""

import dataclasses
import logging
import os
import shutil
import tempfile
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from statevc.compute.runtime import Runtime
from statevc.compute.stopwatch import apportion, stage
from statevc.io.wording import counted
from statevc_bench.run.clips import Clip, Failures
from statevc_bench.run.launch.base import Launcher
from statevc_bench.run.launch.shards import Outcome, Shard, split
from statevc_bench.run.pipeline import Pipeline
from statevc_bench.run.progress import progress_bar
from statevc_bench.run.workspace import Workspace
from statevc_bench.store.segments import jobs_folder

log = logging.getLogger("statevc")
POLL_SECONDS = 0.5
Submitted = Any  # a submitit job


class Workers(Launcher):
    @abstractmethod
    def count(self, workspace: Workspace) -> int:
        """How many shards to make."""

    @abstractmethod
    def submit(self, shards: list[Shard], folder: Path) -> list[Submitted]:
        """Start the workers. What it changes in the environment is undone afterwards."""

    @abstractmethod
    def alive(self, submitted: Sequence[Submitted]) -> list[bool]: ...

    @abstractmethod
    def cancel(self, submitted: Sequence[Submitted]) -> None:
        """Stop the workers that are still alive."""

    def run(self, clips: Sequence[Clip], workspace: Workspace, run: str) -> Failures:
        store = workspace.store
        workspace.sessions.close()  # each worker starts its own
        Pipeline(workspace).encode(clips, references_only=True)  # every shard needs those
        store.flush()
        cache_dir = store.folder.parent.absolute()
        jobs_folder(cache_dir).mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=jobs_folder(cache_dir), prefix=f"{run}-"))
        common = cache_dir, self.worker_runtime(workspace), workspace.backbone, workspace.snapshot()
        shards = [
            Shard(own, *common, progress=folder / f"{i}.done")
            for i, own in enumerate(split(clips, self.count(workspace)))
        ]
        with stage("workers"):
            with _worker_environment():
                submitted = self.submit(shards, folder)
            self.wait(submitted, folder, len(clips))
        store.refresh()

        failures: Failures = {}
        seconds: Counter[str] = Counter()
        outcomes = [_outcome(job) for job in submitted]
        for i, (shard, job, outcome) in enumerate(zip(shards, submitted, outcomes, strict=True)):
            failures |= outcome.failures
            seconds.update(outcome.seconds)
            workspace.worker_hardware = outcome.hardware or workspace.worker_hardware
            if outcome.error:
                cause = f"shard {i} failed: {outcome.error}"
                log.error("error: %s\n  its log: %s", cause, job.paths.stdout)
                failures |= dict.fromkeys((clip.key for clip in shard.clips), cause)
        apportion("workers", seconds)
        if not any(outcome.error for outcome in outcomes):
            shutil.rmtree(folder, ignore_errors=True)
        return failures

    def worker_runtime(self, workspace: Workspace) -> Runtime:
        """A copy that has not yet chosen its device, which each worker does for itself."""
        return dataclasses.replace(workspace.runtime)

    def wait(self, submitted: Sequence[Submitted], folder: Path, total: int) -> None:
        """Show the workers' progress until all have ended. An interruption cancels them."""
        counts: dict[Path, int] = {}
        try:
            title = f"converting and judging in {counted(len(submitted), 'worker')}"
            with progress_bar(title, total) as bar:
                busy = True
                while busy:
                    time.sleep(POLL_SECONDS)
                    busy = any(self.alive(submitted))
                    for path in folder.glob("*.done"):
                        with suppress(OSError, ValueError):  # it may be half written
                            counts[path] = int(path.read_text())
                    bar.update(sum(counts.values()) - bar.n)
        except BaseException:
            self.cancel(submitted)
            raise


def _outcome(job: Submitted) -> Outcome:
    if not job.paths.result_pickle.exists():
        return Outcome(error="its worker was killed or lost; the same command continues")
    if job.exception():
        return Outcome(error="its worker could not start")
    outcome: Outcome = job.result()
    return outcome


@contextmanager
def _worker_environment() -> Iterator[None]:
    """Keep workers from importing a user's `random.py`, say, from the current folder.

    This is `python -P` as a variable, which also reaches submitit's controller and its arrays.
    """
    before = dict(os.environ)
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
