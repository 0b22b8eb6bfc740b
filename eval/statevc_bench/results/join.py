"""Joining finished runs into one, if their scores mean the same."""

import dataclasses
import logging
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from statevc.io.errors import UserError, raise_all
from statevc_bench.results.comparable import Facts, differing_facts, differing_pairs
from statevc_bench.results.layout import Output, Part, Row
from statevc_bench.results.publishing import CORE, LOCAL, RATINGS, check_free, publishing
from statevc_bench.results.run import Run, input_path, score_warnings, system_record
from statevc_bench.results.saving import save_run
from statevc_bench.scores.opinions import TEXT_COLUMNS

log = logging.getLogger("statevc")
_IDS = ["source", "reference"]


def _condition(run: Run) -> Facts:
    return {"condition": run.record.get("condition") or {}}


def _shared_pairs(runs: Sequence[Run], shortest: Run) -> pd.DataFrame:
    """The shortest run's pairs, if every run has them and scores them alike."""
    ids = shortest.pairs[_IDS]
    lacking = [run for run in runs if not shortest.by_pair.keys() <= run.by_pair.keys()]
    problems = [*differing_facts(runs, _condition)] or [
        f"{run.folder} lacks some pairs of {shortest.folder}; run both with the same pairs.set"
        for run in lacking
    ]
    if problems := problems or [*differing_pairs(runs, ids)]:
        raise_all(["these runs can't share a table:", *problems])
    # Format 1 has no fingerprints.
    fullest = max(runs, key=lambda run: run.pairs["source_fingerprint"].ne("").any())
    return ids.merge(fullest.pairs)


def join(runs: Sequence[Run], folder: Path, compare_to: str | None) -> Run:
    """Save the joined run in `folder`, on the pairs that all have."""
    if any(folder.resolve() == run.folder.resolve() for run in runs):
        raise UserError(f"{folder}: is one of the runs; join them into another folder")
    shortest = min(runs, key=lambda run: len(run.pairs))
    pairs = _shared_pairs(runs, shortest)
    metrics = [m for m in runs[0].metrics if all(m in run.metrics for run in runs)]
    frames: dict[str, pd.DataFrame] = {}
    systems, blocks = [], defaultdict[str, list[Row]](list)
    renamed: list[dict[str, str]] = [{} for _ in runs]  # each run's systems, by their new names
    for number, run in enumerate(runs, 1):
        scores, titles = pairs[_IDS].merge(run.scores).groupby("system"), _titles(run)
        for name, system in run.systems.items():
            own = scores.get_group(name).drop(columns="system").reset_index(drop=True)
            renamed[number - 1][name] = name
            if name in frames and _same_rows(frames[name], own):
                continue
            if name in frames:
                label = f"{system.label} (run {number})"
                system = dataclasses.replace(system, name=f"{name}_run={number}", label=label)
            frames[system.name] = own.assign(system=system.name)
            renamed[number - 1][name] = system.name
            systems.append(system_record(system))
            blocks[titles.get(name, "")].append(Row(system.name, system.label))
    untitled = "Added" if len(blocks) > 1 else ""
    parts = [Part(rows, title or untitled) for title, rows in blocks.items()]
    absent = [method for run in runs for output in run.outputs for method in output.absent]
    caption = "Joined runs" if len(runs) > 1 else "Results"
    output = Output("results", caption=caption, parts=parts, absent=absent)

    notes = score_warnings(runs)
    if any(len(run.pairs) > len(pairs) for run in runs):
        notes.append(f"Left out: the pairs beyond the {len(pairs):,} that every run has.")
    if lost := {m.label for run in runs for m in run.metrics if m not in metrics}:
        notes.append(f"Left out: {', '.join(sorted(lost))}, which not every run has.")
    kept = max(run.record["pairs"]["kept"] for run in runs)
    record: dict[str, Any] = shortest.record | {
        "pairs": shortest.record["pairs"] | {"kept": min(kept, len(pairs))},
        "experiment": "joined",
        "joined": [
            {"name": run.folder.resolve().name, "systems": [*names.values()]}
            | {key: run.record[key] for key in ("commit", "overrides", "versions", "hardware")}
            for run, names in zip(runs, renamed, strict=True)
        ],
        "weights": list({w["file"]: w for run in runs for w in run.record["weights"]}.values()),
        "own_code": [code for run in runs for code in run.record.get("own_code", [])],
        "weights_of": _by_system("weights_of", runs, renamed),
        "speed": _by_system("speed", runs, renamed),
        "precision": sorted({own for run in runs for own in run.record.get("precision", [])}),
        "left_out": notes,
        "compare_to": compare_to,
        "metrics": [dataclasses.asdict(metric) for metric in metrics],
        "systems": systems,
        "outputs": [dataclasses.asdict(output)],
    }
    columns = [c for c in runs[0].scores if all(c in run.scores for run in runs)]
    scores_frame = pd.concat(frames.values(), ignore_index=True)[columns]
    paths = {id: path for run in runs for id, path in run.local.get("paths", {}).items()}
    local = next((run.local for run in runs if run.local), {}) | {"paths": paths}
    joined = Run(folder, record, pairs, scores_frame, local)
    audio = _audio(joined, runs, renamed)
    check_free(folder, [*CORE, LOCAL, RATINGS, *audio])
    joined = save_run(joined, _ratings(joined, runs, renamed))
    with publishing(folder) as staging:
        for place, original in audio.items():
            (staging / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, staging / place)
    return joined


def _titles(run: Run) -> dict[str, str]:
    """By system: the heading that it first stands under in a table."""
    parts = [part for output in run.outputs if output.kind == "table" for part in output.parts]
    return {row.system: part.title for part in reversed(parts) for row in part.rows}


def _by_system(key: str, runs: Sequence[Run], renamed: list[dict[str, str]]) -> dict[str, Any]:
    return {
        names[name]: value
        for run, names in zip(runs, renamed, strict=True)
        for name, value in run.record.get(key, {}).items()
    }


def _same_rows(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    hashed = one["audio"].ne("").any() and other["audio"].ne("").any()
    columns = ["audio", "error"] if hashed else ["sim", "hypothesis", "error"]
    return one[columns].equals(other[columns])


def _audio(joined: Run, runs: Sequence[Run], renamed: list[dict[str, str]]) -> dict[Path, Path]:
    """Every clip and input that any run kept, by its place in the joined run."""
    found: dict[Path, Path] = {}
    for run, names in zip(runs, renamed, strict=True):
        places = {}
        for old, new in names.items():
            for pair in run.kept_pairs(old) & joined.by_pair.keys():
                places[joined.clip_path(new, *pair)] = run.clip_path(old, *pair)
                places |= {input_path(id): input_path(id) for id in pair}
        found |= {
            new: run.folder / old for new, old in places.items() if (run.folder / old).is_file()
        }
    return found


def _ratings(
    joined: Run, runs: Sequence[Run], renamed: list[dict[str, str]]
) -> pd.DataFrame | None:
    merged = None
    for number, (run, names) in enumerate(zip(runs, renamed, strict=True), 1):
        if (ratings := run.ratings) is None:
            continue
        own = ratings.assign(system=ratings["system"].replace(names)).merge(joined.pairs[_IDS])
        if left := len(ratings) - len(own):
            log.warning(
                "warning: %s: %d of its ratings are of pairs that are left out", run.folder, left
            )
        both = pd.concat([merged, own]).drop_duplicates([*TEXT_COLUMNS, "score"])
        if both.duplicated([*TEXT_COLUMNS]).any():  # other people, under the same names
            both = pd.concat([merged, own.assign(study=own["study"] + f" (run {number})")])
        merged = both
    return merged
