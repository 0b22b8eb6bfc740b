"""Having a user's batch command make its clips, and taking their audio into the store."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from statevc.compute.stopwatch import stage
from statevc.io import audio
from statevc.io.errors import UserError
from statevc_bench.corpora.recordings import Recording
from statevc_bench.run.clips import Clip, Failures, stored_audio
from statevc_bench.run.own_code import trace
from statevc_bench.run.rendering import Rounded, rounded, save
from statevc_bench.run.workspace import Workspace
from statevc_bench.systems.command import Command


@stage("convert")
def run_command(workspace: Workspace, command: Command, clips: Sequence[Clip]) -> Failures:
    missing = {clip.key: clip for clip in clips if stored_audio(workspace, clip) is None}
    failures, rows = {}, {}
    workspace.sessions.logs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.sessions.logs) as name:  # /tmp may be too small
        scratch, files = Path(name).resolve(), dict[Recording, Path]()
        for key, clip in missing.items():
            try:
                for side in {clip.source, clip.reference} - files.keys():
                    workspace.check_readable(side)
                    files[side] = side.as_file(scratch / f"input-{len(files)}.wav")
                rows[key] = files[clip.source], files[clip.reference]
            except UserError as error:
                failures[key] = str(error)
        for key, file in command.convert(rows, scratch, workspace.sessions.log(command)):
            try:
                save(workspace, missing[key], _read(workspace, file))
                failures.pop(key, None)
            except UserError as error:
                failures[key] = str(error)
            workspace.store.checkpoint()
    return failures


def _read(workspace: Workspace, file: Path | str) -> Rounded:
    if isinstance(file, str):
        raise UserError(file)
    wave = audio.read(file, may_be_silent=True)
    result = rounded((wave, {"trace": trace(wave, {}, workspace.store)}))
    assert isinstance(result, Rounded)  # what `read` returns is finite
    return result
