"""A program that converts a whole list of pairs at each start."""

import contextlib
import csv
import os
import shlex
import subprocess
import time
from collections.abc import Generator, Iterator, Mapping
from dataclasses import field
from pathlib import Path

import psutil
from pydantic import field_validator

from statevc.io.settings import Positive, settings
from statevc_bench.systems.process import Child, last_line
from statevc_bench.systems.sessions import LOADING_SECONDS

MANIFEST = "{manifest}"
POLL_SECONDS = 0.02, 2.0  # at first, and at most
SETTLED_SECONDS = 5  # after which a file that is closed and unchanged counts as whole
MAX_FRUITLESS_STARTS = 5
Rows = Mapping[str, tuple[Path, Path]]  # the source and the reference, by any key
Version = tuple[int, int] | None  # a file's size and time, if it exists


@settings
class Command:
    run: str
    revision: str | None = None
    working_dir: str = field(default_factory=lambda: str(Path.cwd()))
    time_limit: Positive = field(default=LOADING_SECONDS, compare=False)  # without a new file

    name = "command"
    in_process = False

    @field_validator("run")
    @staticmethod
    def _has_manifest(run: str) -> str:
        if MANIFEST not in run or not shlex.split(run):
            raise ValueError(f"should be a command with {MANIFEST} among its arguments")
        return run

    @field_validator("working_dir")
    @staticmethod
    def _absolute(folder: str) -> str:
        return str(Path(folder).expanduser().absolute())

    @property
    def code(self) -> "Command":
        return self

    def convert(self, rows: Rows, scratch: Path, log: Path) -> Iterator[tuple[str, Path | str]]:
        """Yield each row's key with its file, or with why it has none.

        Files come as they appear, so that an interruption loses little, and again if they change.
        After a crash, the first row without a file fails, and the program starts on the rest.
        """
        left, fruitless = dict(rows), 0
        outputs = {key: scratch / f"{number:06d}.wav" for number, key in enumerate(rows)}
        while left:
            own = {key: outputs[key] for key in left}
            child = self._start([(*left[key], own[key]) for key in left], scratch, log)
            try:
                given, cause = yield from self._follow(child, own)
            finally:
                child.stop()
            written = {key for key, path in own.items() if path.is_file()}
            if cause:  # what it was writing may be incomplete
                cause += f": {said}" if (said := last_line(log)) else ""
                newest = max(written, key=lambda key: own[key].stat().st_mtime_ns, default=None)
                blamed = next((key for key in own if key not in written), newest)
                written = {
                    key for key in written if key != newest or given.get(key) == _version(own[key])
                }
                fruitless = 0 if written else fruitless + 1
            yield from ((key, own[key]) for key in written if given.get(key) != _version(own[key]))
            missing = [key for key in own if key not in written]
            failed = {blamed} if cause and fruitless < MAX_FRUITLESS_STARTS else set(missing)
            yield from (
                (key, cause or "the command wrote no file") for key in missing if key in failed
            )
            left = {key: left[key] for key in missing if key not in failed}
            for key in left:
                own[key].unlink(missing_ok=True)

    def _start(self, rows: list[tuple[Path, Path, Path]], scratch: Path, log: Path) -> Child:
        manifest = scratch / "manifest.tsv"
        with manifest.open("w", encoding="utf-8", errors="surrogateescape", newline="") as stream:
            writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
            writer.writerows([("source", "reference", "output"), *rows])
        words = [os.path.expanduser(word) for word in shlex.split(self.run)]  # noqa: PTH111
        return Child(
            [word.replace(MANIFEST, str(manifest)) for word in words], self.working_dir, log
        )

    def _follow(
        self, child: Child, outputs: dict[str, Path]
    ) -> Generator[tuple[str, Path], None, tuple[dict[str, Version], str]]:
        """Yield the settled files until it ends. Return their versions, and its fault if any."""
        given: dict[str, Version] = {}
        seen: dict[str, tuple[Version, float]] = {}
        latest, (pause, longest) = time.monotonic(), POLL_SECONDS
        while _runs_on(child, pause):
            now, busy, pause = time.monotonic(), _open_files(child), min(2 * pause, longest)
            for key, path in outputs.items():
                if key in given or not (version := _version(path)):
                    continue
                if key not in seen or seen[key][0] != version:
                    seen[key], latest = (version, now), now
                elif now - seen[key][1] > SETTLED_SECONDS and str(path) not in busy:
                    given[key] = version
                    yield key, path
            if now - latest > self.time_limit:
                return (
                    given,
                    f"the command wrote nothing for {self.time_limit:g} s (method.time_limit)",
                )
        return given, f"the command {child.ending()}" if child.process.returncode else ""


def _runs_on(child: Child, seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.process.wait(seconds)
    return child.process.returncode is None


def _version(path: Path) -> Version:
    with contextlib.suppress(FileNotFoundError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _open_files(child: Child) -> set[str]:
    found: set[str] = set()
    with contextlib.suppress(psutil.Error):
        first = psutil.Process(child.process.pid)
        for process in (first, *first.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                found.update(file.path for file in process.open_files())
    return found
