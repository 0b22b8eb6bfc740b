"""Putting files into a run's folder. Only what we wrote, unedited, is ever moved or replaced.

files.json lists what we wrote, with hashes. A file without a hash is ours but may have been
edited, as in format 1, so it is moved to `earlier/` and never replaced.
"""

import contextlib
import json
import logging
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from statevc.io.errors import UserError, raise_all
from statevc.io.files import replacing, sha256, writing_in
from statevc_bench.scores.opinions import TEXT_COLUMNS

log = logging.getLogger("statevc")
RECORD, LEDGER, LOCAL = "run.json", "files.json", "local.json"
RATINGS = "ratings.csv"  # listeners' ratings, which come after the run
CORE = (RECORD, "pairs.tsv", "scores.csv")
_STAGING = ".statevc-staging-"
Ledger = dict[str, str | None]


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a file, or nothing if it holds none."""
    try:
        value = json.loads(path.read_text("utf-8"))
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def has_ratings(folder: Path) -> bool:
    if not (folder / RATINGS).is_file():
        return False
    with (folder / RATINGS).open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.readline().startswith(",".join(TEXT_COLUMNS))


def _ours(folder: Path) -> Ledger:
    record, ledger = read_json(folder / RECORD), read_json(folder / LEDGER).get("statevc")
    is_run = {"format", "protocol", "systems"} <= record.keys()
    if ledger is None and (is_run or record.keys() == {"id", "files"}):
        ledger = dict.fromkeys(record.get("files", CORE))
        for name, pattern in (("audio", "audio/*/*.wav"), ("inputs", "inputs/*.wav")):
            if name in ledger:
                ledger |= {
                    path.relative_to(folder).as_posix(): None for path in folder.glob(pattern)
                }
    ledger = (ledger or {}) | ({RATINGS: None} if is_run and has_ratings(folder) else {})
    return {
        name: digest
        for name, digest in ledger.items()
        if not (Path(name).anchor or ".." in Path(name).parts) and (folder / name).is_file()
    }


def _was_edited(path: Path, digest: str | None) -> bool:
    """Whether the file differs from its hash in the ledger, if it has one."""
    return digest is not None and digest != sha256(path)


def check_free(folder: Path, names: Iterable[str | Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse to write these files over the user's, or to move the run's own `inputs` away."""
    ours, problems = _ours(folder), []
    if (folder / LEDGER).exists() and "statevc" not in read_json(folder / LEDGER):
        problems.append(f"{folder / LEDGER}: was not written by a run, and would be replaced")
    for name in dict.fromkeys(Path(name).as_posix() for name in names):
        path = folder / name
        if name in ours and _was_edited(path, ours[name]):
            problems.append(f"{path}: was edited, and would be replaced")
        elif name not in ours and (path.exists() or path.is_symlink()):
            problems.append(f"{path}: was not written by a run, and would be replaced")
    if ours:
        read = {path.resolve() for path in inputs}
        used = [folder / name for name in ours if (folder / name).resolve() in read]
        problems += [f"{path}: is an input of this run, and would be moved" for path in used[:1]]
    if problems:
        raise_all([*problems[:10], "Move these away, or give another folder."])


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files then go into `folder`.

    If they include the run.json of a different run, the earlier run moves to `earlier/`.
    run.json leaves first and arrives last, so a folder that has one holds its scores too.
    """
    if folder.is_file():
        raise UserError(f"{folder}: is a file, and should be a folder")
    folder.mkdir(parents=True, exist_ok=True)
    with writing_in(folder), FileLock(folder / ".statevc-lock"):
        for stale in folder.glob(f"{_STAGING}*"):
            shutil.rmtree(stale)
        with tempfile.TemporaryDirectory(dir=folder, prefix=_STAGING) as name:
            yield Path(name)
            _install(Path(name), folder)


@contextmanager
def publish_files(folder: Path, identity: object) -> Iterator[Path]:
    """`publishing`, for files that are not a run's scores and have no record of their own."""
    with publishing(folder) as staging:
        yield staging
        (staging / RECORD).write_text(json.dumps({"id": identity}) + "\n")


def _install(staged: Path, folder: Path) -> None:
    files = sorted(filter(Path.is_file, staged.rglob("*")), key=lambda path: path.name == RECORD)
    new: Ledger = {path.relative_to(staged).as_posix(): sha256(path) for path in files}
    check_free(folder, new)
    ours, identity = _ours(folder), read_json(staged / RECORD).get("id")
    if RECORD in new and identity != read_json(folder / RECORD).get("id"):
        leaving = [name for name in ours if not _was_edited(folder / name, ours[name])]
    else:
        unsure = (name for name in new if name in ours and ours[name] is None)
        leaving = [name for name in unsure if sha256(folder / name) != new[name]]
    _set_aside(folder, {name: ours.pop(name) for name in leaving})
    _save(folder, ours | dict.fromkeys(new))  # so that they are known as ours after a kill
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged / name, folder / name)
    _save(folder, ours | new)


def _set_aside(folder: Path, leaving: Ledger) -> None:
    if not leaving:
        return
    (folder / "earlier").mkdir(exist_ok=True)
    aside = Path(
        tempfile.mkdtemp(dir=folder / "earlier", prefix=time.strftime("%Y-%m-%d_%H-%M-%S_"))
    )
    shutil.copymode(folder, aside)
    _save(aside, leaving)
    for name in sorted(leaving, key=lambda name: name != RECORD):
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(folder / name, aside / name)
    for emptied in sorted(
        {own for name in leaving for own in Path(name).parents[:-1]}, reverse=True
    ):
        with contextlib.suppress(OSError):
            (folder / emptied).rmdir()
    log.info("the earlier results in %s are now in %s", folder, aside)


def _save(folder: Path, ledger: Ledger) -> None:
    with replacing(folder / LEDGER) as partial:
        partial.write_text(json.dumps({"statevc": ledger}, indent=0, sort_keys=True) + "\n")
