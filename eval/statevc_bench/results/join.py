"""Joining finished runs into one, if their scores mean the same."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from statevc.io.errors import UserError, raise_all
from statevc_bench.results.layout import Output, Part, Row
from statevc_bench.results.publishing import publishing
from statevc_bench.results.run import Run, clip_path, input_path, system_record
from statevc_bench.store import keys

_IDS = ["source", "reference"]
_CONTENT = ["text", "source_seconds", "reference_seconds", "source_speaker", "reference_speaker"]


def _facts(results: Run) -> dict[str, Any]:
    record = results.record
    return {
        "protocol": record["protocol"],
        "stack": record["stack"],
        "backbone": record["config"]["stack"]["backbone"],
        "pair list": f"{record['pairs']['sha256_of_all'][:12]} ({record['pairs']['of']:,} pairs)",
        **{f"{name} judge": judge for name, judge in record["judges"].items() if name != "cer"},
        **{f"weights in {w['file']}": w["sha256"][:12] for w in record["weights"]},
    }


def _check(runs: Sequence[Run], count: int) -> None:
    problems, seen = [], dict[str, tuple[Any, Path]]()
    for run in runs:
        for name, value in _facts(run).items():
            other, where = seen.setdefault(name, (value, run.folder))
            if isinstance(value, dict) and isinstance(other, dict):
                differing = [key for key in other | value if other.get(key) != value.get(key)]
                other, value = ({key: d.get(key) for key in differing} for d in (other, value))
            if other != value:
                problems.append(f"the {name} differs: {other} in {where}, {value} in {run.folder}")
    for run in runs[1:] if not problems else ():
        ours, theirs = (r.pairs.head(count)[_IDS + _CONTENT] for r in (runs[0], run))
        if (unequal := ours.fillna(0).ne(theirs.fillna(0))).any(axis=None):
            column = str(unequal.any().idxmax())
            source = ours["source"][unequal[column]].iloc[0]
            problems.append(f"the corpus differs: {column} of {source}'s pair, in {run.folder}")
    raise_all(["these runs can't share a table:", *problems] if problems else [])


def join(runs: Sequence[Run], folder: Path, compare_to: str | None) -> Run:
    """Save the joined run in `folder`, on the pairs that all have."""
    if any(folder.resolve() == run.folder.resolve() for run in runs):
        raise UserError(f"{folder}: is one of the runs; join them into another folder")
    shortest = min(runs, key=lambda run: len(run.pairs))  # the others start with its pairs
    pairs = shortest.pairs
    _check(runs, len(pairs))
    metrics = [m for m in runs[0].metrics if all(m in run.metrics for run in runs)]
    frames: dict[str, pd.DataFrame] = {}
    systems, origins, parts = [], {}, []
    for number, run in enumerate(runs, 1):
        scores, rows = pairs[_IDS].merge(run.scores).groupby("system"), []
        for name, system in run.systems.items():
            own = scores.get_group(name).drop(columns="system").reset_index(drop=True)
            shown = ["sim", "hypothesis", "error"]
            if name in frames and frames[name][shown].equals(own[shown]):
                continue
            if name in frames:
                label = f"{system.label} (run {number})"
                system = dataclasses.replace(system, name=f"{name}_run={number}", label=label)
            frames[system.name], origins[system.name] = own.assign(system=system.name), (run, name)
            systems.append(system_record(system))
            rows.append(Row(system.name, system.label))
        parts += [Part(rows, f"Run {number}: {run.folder.resolve().name}")] if rows else []

    notes = []
    if any(len(run.pairs) > len(pairs) for run in runs):
        notes.append(f"Left out: the pairs beyond the {len(pairs):,} that every run has.")
    if lost := {m.label for run in runs for m in run.metrics if m not in metrics}:
        notes.append(f"Left out: {', '.join(sorted(lost))}, which not every run has.")
    record: dict[str, Any] = shortest.record | {
        "id": keys.key([run.record["id"] for run in runs]),
        "experiment": "joined",
        "joined": [
            {"name": run.folder.resolve().name}
            | {key: run.record[key] for key in ("commit", "overrides", "versions", "hardware")}
            for run in runs
        ],
        "weights": list({w["file"]: w for run in runs for w in run.record["weights"]}.values()),
        "left_out": notes,
        "compare_to": compare_to,
        "metrics": [dataclasses.asdict(metric) for metric in metrics],
        "systems": systems,
        "outputs": [dataclasses.asdict(Output("results", "table", "Joined runs", parts))],
    }
    with publishing(folder) as staging:
        scores_frame = pd.concat(frames.values(), ignore_index=True)
        columns = [c for c in runs[0].scores if all(c in run.scores for run in runs)]
        joined = Run(staging, record, pairs, scores_frame[columns])
        for source, reference in pairs[_IDS].head(record["pairs"]["kept"]).to_numpy():
            for name, (run, old) in origins.items():
                _copy(
                    run.folder / clip_path(old, source, reference),
                    staging / clip_path(name, source, reference),
                )
            for path in (input_path(source), input_path(reference)):
                _copy(shortest.folder / path, staging / path)
        joined.save_tables()
        joined.keep_ratings(folder)
        joined.save_record()
    joined.folder = folder
    return joined


def _copy(source: Path, target: Path) -> None:
    if source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
