"""A static site of audio samples, fit for anonymous review.

It is given only labels, texts and audio. Nothing of run.json goes in, and files are numbered.
"""

import logging
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statevc.io.errors import UserError, raise_all
from statevc.io.files import writing_in
from statevc.io.wording import check_known, counted
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.citations import is_librispeech
from statevc_bench.report.departures import level_name, levels
from statevc_bench.report.webpage import render
from statevc_bench.results.run import Run, input_path
from statevc_bench.results.selection import choose_pairs

log = logging.getLogger("statevc")
MAX_CLIPS = 5000
DEFAULT_PAIRS = 10
_LIBRISPEECH = (
    "The sources and references are from LibriSpeech (Panayotov, Chen, Povey and Khudanpur, 2015; "
    "openslr.org/12), © 2014 Vassil Panayotov, under the licence CC BY 4.0 "
    "(creativecommons.org/licenses/by/4.0). The converted clips are altered versions of them."
)
_DEMO = "The sources and references are synthetic, by Piper's voices ljspeech, john and cori."
_SEXES = {"F": "female", "M": "male"}
PairRow = dict[Any, Any]  # of pairs.tsv


@dataclass(frozen=True)
class Wishes:
    pairs: Sequence[str] = ()  # their names, or one number: how many to draw
    systems: Sequence[str] = ()  # none: those of the first table
    seed: int = 0
    title: str = "Audio samples"
    credit: str = ""  # none: that of a corpus which we know


def check_new(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder}: already exists; a samples page needs a new folder")


def write_samples(analysis: Analysis, folder: Path, wishes: Wishes) -> str:
    """Write `folder` whole or not at all, and return a line about it."""
    run, systems = analysis.results, _systems(analysis, wishes.systems)
    pairs, choice = _pairs(run, systems, wishes)
    if len(pairs) * (len(systems) + 2) > MAX_CLIPS:
        raise UserError(f"{len(pairs)} pairs of {len(systems)} systems exceed {MAX_CLIPS} clips")
    shown, copies = [], dict[str, Path]()
    for number, pair in enumerate(pairs, 1):
        ids = pair["source"], pair["reference"]
        clips = [*map(input_path, ids), *(run.clip_path(system, *ids) for system in systems)]
        files = {f"audio/{number}-{i}.wav": run.folder / clip for i, clip in enumerate(clips, 1)}
        shown.append({"text": pair["text"], "about": _about(run, pair), "files": [*files]})
        copies |= files
    raise_all([f"{path}: no such file" for path in copies.values() if not path.is_file()])

    folder.parent.mkdir(parents=True, exist_ok=True)
    with writing_in(folder.parent), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (staging := Path(scratch, "site")).joinpath("audio").mkdir(parents=True)
        for name, original in copies.items():
            shutil.copyfile(original, staging / name)
        render(
            "samples.html",
            staging / "index.html",
            title=wishes.title,
            choice=choice,
            levels=[level_name(*level) for level in levels(run.record).items()],
            warning="Made with weights that are not the released ones." if run.unreleased else "",
            headings=["Source", "Reference", *_headings(analysis, systems)],
            pairs=shown,
            credit=wishes.credit or _credit(run),
        )
        staging.replace(folder)
    return f"{counted(len(pairs), 'pair')} of {counted(len(systems), 'system')}"


def _systems(analysis: Analysis, chosen: Sequence[str]) -> list[str]:
    check_known("--systems: the run has no system", chosen, analysis.systems)
    rows = [row.system for row in analysis.outputs[0].rows]
    converted = [name for name in rows if not analysis.systems[name].anchor]
    return list(dict.fromkeys(chosen or converted or rows))


def _pairs(run: Run, systems: list[str], wishes: Wishes) -> tuple[list[PairRow], str]:
    """The pairs, and a sentence on how they were chosen, which readers will want to know."""
    keep = "Run again with a larger audio.keep"
    match wishes.pairs or [str(DEFAULT_PAIRS)]:
        case [count] if count.isdecimal():
            if not int(count):
                raise UserError("--pairs 0: should be at least 1")
            if (kept := run.first_pairs_with_audio(systems)).empty:
                raise UserError(f"{run.folder}: has no pair's audio from every system. {keep}")
            if wishes.pairs and len(kept) < int(count):
                log.warning("warning: only %s have audio. %s", counted(len(kept), "pair"), keep)
            drawn = choose_pairs(kept, int(count), wishes.seed).to_dict("records")
            return drawn, "The pairs were drawn at random, and not by their scores."
    by_name = {row["name"]: row for row in run.by_pair.values()}
    problems, kept_by = [], {system: run.kept_pairs(system) for system in systems}
    for name in wishes.pairs:
        if not (row := by_name.get(name)):
            problems.append(f"--pairs {name}: is not in the column `name` of pairs.tsv")
        elif lack := [s for s in systems if (row["source"], row["reference"]) not in kept_by[s]]:
            problems.append(f"--pairs {name}: has no audio from {', '.join(lack)}. {keep}")
    raise_all(problems)
    return [by_name[name] for name in dict.fromkeys(wishes.pairs)], "The authors chose the pairs."


def _headings(analysis: Analysis, systems: list[str]) -> list[str]:
    """Labels, without the settings of a user's system if any is text: it may name a file."""
    labels = {name: analysis.name(name) for name in systems}
    for name, label in labels.items():
        system = analysis.systems[name]
        texts = [key for key, own in system.settings.items() if not isinstance(own, int | float)]
        if not system.is_repeatable and any(f"{key} = " in label for key in texts):
            labels[name] = label.partition(" (")[0]
    uses, seen = Counter(labels.values()), Counter[str]()
    for name, label in labels.items():
        seen[label] += 1
        labels[name] = f"{label} {seen[label]}" if uses[label] > 1 else label
        if labels[name] != analysis.name(name):
            log.info("the page calls %s %s; --layout sets labels", name, labels[name])
    return [*labels.values()]


def _about(run: Run, pair: PairRow) -> str:
    """Only a public corpus's ids are shown. Others are names of the user's files and folders."""
    sexes = [_SEXES.get(pair[f"{side}_sex"]) for side in ("source", "reference")]
    parts = [f"{sexes[0]} to {sexes[1]}"] if all(sexes) else []
    if is_librispeech(run.record["corpus"]):
        parts.append(f"{pair['source']} → {pair['reference']}")
    return f"({'; '.join(parts)})" if parts else ""


def _credit(run: Run) -> str:
    if is_librispeech(run.record["corpus"]):
        return _LIBRISPEECH
    if run.record["config"]["data"]["_target_"].endswith(".Demo"):
        return _DEMO
    log.warning("warning: the page credits no corpus; give --credit TEXT, with its licence")
    return ""
