"""Each system's real-time factor and peak memory, measured alone in a new process.

It converts one pair at a time from audio to audio, with nothing stored, as its user would.
"""

import dataclasses
import logging
import pickle
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from statevc.backbones.base import Backbone
from statevc.compute.memory import keep_freed_memory
from statevc.compute.runtime import Runtime
from statevc.compute.stopwatch import Stopwatch
from statevc.io.errors import UserError, describe
from statevc_bench.corpora.recordings import Recording, seconds_of
from statevc_bench.run.clips import Clip
from statevc_bench.run.encoding import Encodings
from statevc_bench.run.rendering import Renderer
from statevc_bench.run.workspace import Workspace
from statevc_bench.store.segments import Store
from statevc_bench.systems.command import Command
from statevc_bench.systems.own import OwnAudio, code_of
from statevc_bench.systems.process import Child, is_watchdog, last_line

log = logging.getLogger("statevc")
PAIRS = 20  # after one to warm up
SAMPLE_SECONDS = 0.05


def time_system(name: str, clips: Sequence[Clip], workspace: Workspace) -> dict[str, Any] | None:
    """Return the `rtf`, `memory_gb` and `hardware` of the system that makes these clips."""
    method = clips[0].method
    job = [clips[0], *clips[:PAIRS]], dataclasses.replace(workspace.runtime), workspace.backbone
    try:
        if (code := code_of(method)) and code.in_process:  # whose memory is the caller's too
            seconds, peak = _seconds(*job), None
        else:
            has_networks_of_ours = not isinstance(method, OwnAudio | Command)
            seconds, peak = _in_new_process(job, has_networks_of_ours)
    except UserError as error:
        log.warning("warning: %s could not be timed: %s", name, error)
        return None
    machine = workspace.runtime.hardware()
    cores = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else machine["cores"]
    return {
        "rtf": seconds / sum(seconds_of(clip.source) for clip in clips[:PAIRS]),
        "memory_gb": peak and peak / 1e9,
        "hardware": ", ".join(
            filter(None, [machine.get("gpu"), f"{cores} cores of {machine['cpu']}"])
        ),
    }


def _in_new_process(job: tuple[Any, ...], counts_itself: bool) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as scratch:
        file, output, peak = Path(scratch, "job"), Path(scratch, "log"), 0
        file.write_bytes(pickle.dumps(job))
        child = Child([sys.executable, "-P", "-m", __name__, str(file)], str(Path.cwd()), output)
        try:
            process = psutil.Process(child.process.pid)
            while child.process.poll() is None:
                with suppress(psutil.Error):
                    others = [p for p in process.children(recursive=True) if not is_watchdog(p)]
                    counted = [process, *others] if counts_itself else others
                    peak = max(peak, sum(own.memory_info().rss for own in counted))
                time.sleep(SAMPLE_SECONDS)
        finally:
            child.stop()
        if child.process.returncode:
            raise UserError(last_line(output))
        return float(file.read_text()), peak


def _seconds(clips: list[Clip], runtime: Runtime, backbone: Backbone) -> float:
    """The time for all clips but the first, without loading."""
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(command := clips[0].method, Command):
            _, one, all_ = (
                _command(command, own, Path(scratch)) for own in (clips[:1], clips[:1], clips)
            )
            if all_ < 1.2 * one:
                raise UserError("its pairs take too little time to tell from its start")
            return all_ - one
        store = Store(Path(scratch), read_only=True)
        with Workspace(store, runtime, backbone) as workspace, Stopwatch() as watch:
            for i, clip in enumerate(clips):
                workspace.store = Store(Path(scratch), read_only=True)
                for recording in (clip.source, clip.reference):
                    workspace.digest(recording)
                (result,) = Renderer(workspace, Encodings(workspace)).render([clip])
                if isinstance(result, Exception):
                    raise UserError(describe(result))
                if i == 0:
                    watch.restart()
            return sum(watch.seconds[stage] for stage in ("encode", "convert", "vocode"))


def _command(command: Command, clips: list[Clip], scratch: Path) -> float:
    folder = Path(tempfile.mkdtemp(dir=scratch))

    def own_copy(recording: Recording, name: str) -> Path:
        """So that a program that remembers files does as much work as the other systems."""
        file = recording.as_file(folder / f"cut-{name}.wav")
        return Path(shutil.copyfile(file, folder / f"{name}{file.suffix}"))

    rows = {
        str(i): (own_copy(clip.source, f"source{i}"), own_copy(clip.reference, f"reference{i}"))
        for i, clip in enumerate(clips)
    }
    start = time.perf_counter()
    for _, result in command.convert(rows, folder, folder / "log"):
        if isinstance(result, str):
            raise UserError(result)
    return time.perf_counter() - start


if __name__ == "__main__":
    keep_freed_memory()
    _file = Path(sys.argv[1])
    _file.write_text(str(_seconds(*pickle.loads(_file.read_bytes()))))
