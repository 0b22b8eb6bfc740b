"""Which listeners' ratings of one run hold for another: a rating belongs to its audio."""

import logging
from collections import defaultdict
from typing import Any

import pandas as pd

from statevc.io.errors import UserError
from statevc.io.wording import counted
from statevc_bench.corpora.recordings import same_audio
from statevc_bench.results.publishing import has_ratings
from statevc_bench.results.run import Run
from statevc_bench.scores.opinions import REAL_SPEECH, TEXT_COLUMNS

log = logging.getLogger("statevc")
SIM_TOLERANCE = 0.01  # above what another device or precision moves a pair by
_CLIP = ["system", "source", "reference"]
AnyRow = dict[Any, Any]


def carried(ratings: pd.DataFrame, old: Run, new: Run) -> pd.DataFrame:
    """Return those ratings of `old` whose audio `new` has too, under its names for the systems."""
    if old.record["id"] == new.record["id"]:
        return ratings
    before, after = (_rows(run, ratings) for run in (old, new))
    clips = list(ratings[_CLIP].itertuples(index=False, name=None))
    names = {}
    for system, source, reference in set(clips):
        pair = source, reference
        if pair not in new.by_pair or not _same_pair(old.by_pair[pair], new.by_pair[pair], system):
            continue
        if system in REAL_SPEECH:
            names[system, *pair] = system
        elif row := before[pair].get(system):
            same = [name for name, own in after[pair].items() if _same_clip(old, row, new, own)]
            if same:
                names[system, *pair] = system if system in same else same[0]
    kept = ratings.assign(system=[names.get(clip, "") for clip in clips]).query("system != ''")
    moved = kept["system"] != ratings["system"][kept.index]
    return pd.concat([kept[~moved], kept[moved]]).drop_duplicates([*TEXT_COLUMNS]).sort_index()


def inherited(new: Run) -> pd.DataFrame | None:
    """The ratings that `new` takes over from the run that it is about to replace in its folder."""
    if not has_ratings(new.folder):
        return None
    try:
        old = Run.load(new.folder)
    except UserError as error:
        log.warning(
            "warning: the ratings stay with the earlier run, which can't be read: %s", error
        )
        return None
    if (ratings := old.ratings) is None:
        return None
    kept = carried(ratings, old, new)
    if left := len(ratings) - len(kept):
        log.warning(
            "warning: %s of %d are of audio that this run lacks, and stay with the earlier run",
            *(counted(left, "rating"), len(ratings)),
        )
    return kept if len(kept) else None


def _rows(run: Run, ratings: pd.DataFrame) -> dict[tuple[str, str], dict[str, AnyRow]]:
    """The finished rows of the rated pairs, by pair and system."""
    rated = run.scores.merge(ratings[_CLIP[1:]].drop_duplicates())
    rows: dict[tuple[str, str], dict[str, AnyRow]] = defaultdict(dict)
    for row in rated[rated["error"] == ""].to_dict("records"):
        rows[row["source"], row["reference"]][row["system"]] = row
    return rows


def _same_pair(one: AnyRow, other: AnyRow, system: str) -> bool:
    roles = ["source", "reference", *(["target"] if system == "target" else [])]
    prints = [(one[f"{role}_fingerprint"], other[f"{role}_fingerprint"]) for role in roles]
    if not all(a and b for a, b in prints):  # format 1
        return all(one[c] == other[c] for c in (*roles, "source_seconds", "reference_seconds"))
    return all(same_audio(a, b) for a, b in prints)


def _same_clip(old: Run, row: AnyRow, new: Run, other: AnyRow) -> bool:
    if row["audio"] and row["audio"] == other["audio"]:
        return True
    was, now = old.systems[row["system"]], new.systems[other["system"]]
    if was.is_repeatable:
        same_system = now.is_(was.builtin, was.changes)
    else:  # format 1 has no hashes
        same_system = not row["audio"] and was.name == now.name
    same_stack = old.record["stack"] == new.record["stack"]
    return same_system and same_stack and abs(row["sim"] - other["sim"]) <= SIM_TOLERANCE
