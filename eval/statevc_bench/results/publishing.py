"""Putting a run's files in place together, without losing an earlier run's."""

import json
import logging
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

log = logging.getLogger("statevc")
RECORD = "run.json"
RATINGS = "ratings.csv"  # listeners' ratings, which come after the run


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose content then becomes the run in `folder`.

    The files of a different run move to `earlier/`. run.json leaves first and arrives last, so
    a folder that has one holds a whole run.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        for stale in folder.glob(".staging-*"):
            shutil.rmtree(stale)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".staging-") as name:
            yield Path(name)
            _install(Path(name), folder)


@contextmanager
def publish_files(folder: Path, identity: object) -> Iterator[Path]:
    """`publishing`, for files that are not a run's scores and have no record of their own."""
    with publishing(folder) as staging:
        yield staging
        record = {"id": identity, "files": sorted(path.name for path in staging.iterdir())}
        (staging / RECORD).write_text(json.dumps(record, indent=2) + "\n")


def read_record(folder: Path) -> dict[str, Any]:
    """Return the folder's run.json, or nothing if it has none of ours."""
    try:
        record = json.loads((folder / RECORD).read_text("utf-8"))
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def _install(staged: Path, folder: Path) -> None:
    new = sorted((path.name for path in staged.iterdir()), key=lambda name: name == RECORD)
    before = read_record(folder)
    if before and before.get("id") == read_record(staged).get("id"):
        for path in sorted(staged.rglob("*"), key=lambda path: path.name == RECORD):
            if path.is_file():
                target = folder / path.relative_to(staged)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)
        return
    names = dict.fromkeys([RECORD, RATINGS, *before.get("files", []), *new])
    present = {path.name for path in folder.iterdir()}
    if old := [name for name in names if name in present]:
        (folder / "earlier").mkdir(exist_ok=True)
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S_")
        aside = Path(tempfile.mkdtemp(dir=folder / "earlier", prefix=stamp))
        shutil.copymode(folder, aside)
        for name in old:
            (folder / name).rename(aside / name)
        log.info("the earlier results in %s are now in %s", folder, aside)
    for name in new:
        (staged / name).rename(folder / name)
