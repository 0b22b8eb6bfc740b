"""A shard: the part of a run that one worker does."""

import contextlib
import itertools
import os
import signal
import threading
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from statevc.backbones.base import Backbone
from statevc.compute.runtime import Runtime
from statevc.compute.stopwatch import Stopwatch
from statevc.io.errors import describe
from statevc_bench.corpora.recordings import seconds_of
from statevc_bench.run.clips import Clip, Failures, is_finished
from statevc_bench.run.pacing import cost
from statevc_bench.run.pipeline import Pipeline
from statevc_bench.run.workspace import Snapshot, Workspace
from statevc_bench.store.segments import Store


def split(clips: Sequence[Clip], count: int) -> list[list[Clip]]:
    """Deal the clips, in work order, by whole sources: longest first, to the lightest shard."""
    groups = [list(own) for _, own in itertools.groupby(clips, lambda clip: clip.source)]
    costs = [len(own) * cost(seconds_of(own[0].source)) for own in groups]
    shards: list[list[int]] = [[] for _ in range(min(count, len(groups)))]
    loads = [0.0] * len(shards)
    for i in sorted(range(len(groups)), key=lambda i: -costs[i]):
        lightest = loads.index(min(loads))
        shards[lightest].append(i)
        loads[lightest] += costs[i]
    # Back in work order: with the longest clips first, the time left would start far too high.
    return [[clip for i in sorted(shard) for clip in groups[i]] for shard in shards]


@dataclass(frozen=True)
class Outcome:
    failures: Failures = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)
    error: str = ""  # why the whole shard stopped


@dataclass(frozen=True)
class Shard:
    """What submitit pickles and calls in the worker."""

    clips: list[Clip]
    cache_dir: Path
    runtime: Runtime
    backbone: Backbone
    snapshot: Snapshot
    progress: Path  # a file that holds how many of the clips are done
    threads: int = 1
    gpu: str | None = None  # for CUDA_VISIBLE_DEVICES, where no scheduler sets it
    submitter: int | None = None  # a process on this machine that the worker mustn't outlive

    def __call__(self) -> Outcome:
        if self.submitter:
            _stop_with(self.submitter)
        if self.gpu is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = self.gpu
        try:
            with (
                Stopwatch() as watch,
                Workspace(Store(self.cache_dir), self.runtime, self.backbone) as workspace,
            ):
                failures = self._work(workspace)
        except Exception as error:
            traceback.print_exc()
            return Outcome(error=describe(error))
        return Outcome(failures, dict(watch.seconds), self.runtime.hardware())

    def checkpoint(self) -> Any:
        """Have submitit requeue a job that is pre-empted or runs out of time."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)

    def _work(self, workspace: Workspace) -> Failures:
        import torch

        torch.set_num_threads(self.threads)
        workspace.adopt(self.snapshot)
        clips = [clip for clip in self.clips if not is_finished(workspace, clip)]
        done = len(self.clips) - len(clips)

        def advance(count: int) -> None:
            nonlocal done
            done += count
            with contextlib.suppress(OSError):  # it only feeds a progress bar
                self.progress.write_text(str(done))

        advance(0)
        pipeline = Pipeline(workspace)
        pipeline.construct(clips)
        with pipeline.helped(clips):
            pipeline.encode(clips)
            return pipeline.run(clips, advance)


def _stop_with(pid: int) -> None:
    """Interrupt this process, which then saves its work, once process `pid` has ended."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        signal.pthread_kill(main_thread, signal.SIGINT)

    main_thread = threading.get_ident()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # it starts out ignored
    threading.Thread(target=watch, daemon=True).start()
