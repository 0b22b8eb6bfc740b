"""What `statevc convert` is asked to read and write, checked before any model loads."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statevc.io import audio
from statevc.io.errors import UserError, raise_all
from statevc.io.manifest import named_file

_ALWAYS = {"source", "reference", "output", "config", "statevc"}  # the keys of diagnostics
_SOMETIMES = {"made_from", "unreleased_weights"}


@dataclass(frozen=True)
class Task:
    """One conversion, with its paths as the user gave them."""

    source: str
    reference: str
    output: str
    diagnostics: str | None = None
    origin: str = ""  # the manifest and line, as the start of a message

    @property
    def inputs(self) -> tuple[Path, Path]:
        return named_file(self.source), named_file(self.reference)

    @property
    def outputs(self) -> tuple[Path, Path]:
        """The audio and its diagnostics."""
        output = Path(self.output).expanduser()
        beside = output.parent / f"{output.stem}.json"
        return output, Path(self.diagnostics).expanduser() if self.diagnostics else beside


def diagnostics_in(path: Path) -> dict[str, Any] | None:
    """What the file holds, if it is diagnostics as `statevc convert` wrote them."""
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    if not (isinstance(found, dict) and _ALWAYS <= found.keys() <= _ALWAYS | _SOMETIMES):
        return None
    return found


def _identity(path: Path) -> Hashable:
    """The same value for every name of one file, through links too."""
    path = path.resolve()  # first, because `new/../a.wav` doesn't exist until `new` is made
    if not path.exists():
        return path
    status = path.stat()
    return status.st_dev, status.st_ino


def check_tasks(tasks: Sequence[Task], inputs: Sequence[Path]) -> None:
    """Report every unreadable input, and every output that would replace one of `inputs`."""
    problems = []
    protected = {_identity(path) for path in set(inputs)}
    written: set[Hashable] = set()
    checked: set[Path] = set()
    for task in tasks:
        try:
            for path in task.inputs:
                if path not in checked:
                    checked.add(path)
                    audio.check(path)
            audio.output_format(task.outputs[0])
            for path in task.outputs:
                if _identity(path) in protected:
                    raise UserError(f"{path}: is an input, and inputs are never overwritten")
                if _identity(path) in written:
                    raise UserError(f"{path}: would be written twice")
                if path.is_dir():
                    raise UserError(f"{path}: is a folder")
                written.add(_identity(path))
            beside = task.outputs[1]
            if not task.diagnostics and beside.exists() and not diagnostics_in(beside):
                raise UserError(f"{beside}: isn't ours to replace; move it, or name another output")
        except UserError as error:
            problems.append(f"{task.origin}{error}")
    raise_all(problems)
