"""Ratings on their way into a run: the attention rule, importing, and merging."""

import logging
import math
import re
from pathlib import Path

import pandas as pd

from statevc.io.errors import UserError, raise_all
from statevc.io.files import replacing
from statevc.io.manifest import read_manifest
from statevc_bench.corpora.ids import as_text
from statevc_bench.results.publishing import RATINGS, check_free
from statevc_bench.results.run import Run
from statevc_bench.results.tabular import unguard, write_table
from statevc_bench.scores.opinions import LISTENER, REAL_SPEECH, SCALES, TEXT_COLUMNS

log = logging.getLogger("statevc")
MIN_REAL_NATURALNESS = 3.0
RULE = (
    f"A listener is left out if real speech gets a mean naturalness under {MIN_REAL_NATURALNESS:g} "
    "from them, or if they find the target's own speech no more similar than the source's."
)
_KEY = list(TEXT_COLUMNS)
_SCALE_NAMES = {"nmos": "naturalness", "smos": "similarity"} | {name: name for name in SCALES}


def with_attention(ratings: pd.DataFrame) -> pd.DataFrame:
    """Add `counted`, by RULE.

    A row without a score is a trial still to come. Each half waits for all of its anchors.
    """
    listeners = [ratings[column] for column in LISTENER]

    def mean(scale: str, *systems: str) -> "pd.Series[float]":
        chosen = (ratings["scale"] == scale) & ratings["system"].isin(systems)
        scores = ratings["score"].astype(float)
        waiting = (chosen & scores.isna()).groupby(listeners).transform("any")
        return scores.where(chosen).groupby(listeners).transform("mean").mask(waiting)

    fails = mean("naturalness", *REAL_SPEECH) < MIN_REAL_NATURALNESS
    fails |= mean("similarity", "target") <= mean("similarity", "source")
    return ratings.assign(counted=(~fails).astype(int))


def read_ratings(path: Path, results: Run, study: str) -> pd.DataFrame:
    """Read ratings that were collected elsewhere, and report every faulty line together."""
    systems = {s.label.casefold(): name for name, s in results.systems.items()}
    systems |= {name.casefold(): name for name in (*REAL_SPEECH, *results.systems)}
    blank: list[str] = []
    rows, problems, seen = [], [], dict[tuple[str, ...], int]()
    verdicts: dict[tuple[str, ...], float] = {}  # by listener, as an export has them
    columns = (*_KEY[1:], "score"), ("study", "counted")
    for line in read_manifest(path, *columns, may_be_empty=("score",)):
        if not line.cells["score"]:
            blank.append(str(line.line))
            continue
        row = {column: as_text(unguard(cell)) for column, cell in line.cells.items()}
        scale = _SCALE_NAMES.get("".join(filter(str.isalpha, row["scale"].lower())))
        system = (
            row["system"]
            if row["system"] in results.systems
            else systems.get(row["system"].casefold())
        )
        score = _number(row["score"])
        key = (
            row.get("study") or study,
            re.sub(r"^(\d+)\.0$", r"\1", row["listener"]),  # as a spreadsheet may save a number
            system or "",
            row["source"],
            row["reference"],
            scale or "",
        )
        if not system:
            cause = f"no system {row['system']}; the run has {', '.join(results.systems)}"
        elif (row["source"], row["reference"]) not in results.by_pair:
            cause = f"the run has no pair {row['source']} → {row['reference']}"
        elif not scale:
            cause = f"the scale {row['scale']} should be {' or '.join(SCALES)}"
        elif not 1 <= score <= SCALES[scale]:
            cause = f"the score {row['score']} should be a number from 1 to {SCALES[scale]}"
        elif row.get("counted") and not _agrees(verdicts, key[:2], _number(row["counted"])):
            cause = "counted should be 0 or 1, and the same on all of a listener's lines"
        elif seen.setdefault(key, line.line) != line.line:
            cause = f"the same listener, clip and scale as line {seen[key]}"
        else:
            rows.append((*key, score))
            continue
        problems.append(f"{path}, line {line.line}: {cause}")
    raise_all(problems)
    if not rows:
        raise UserError(f"{path}: has no scores")
    if blank:
        lines = ", ".join(blank[:10]) + (" and more" if len(blank) > 10 else "")
        log.warning(
            "warning: %s: %d left out for want of a score: line %s", path, len(blank), lines
        )
    ratings = pd.DataFrame(rows, columns=[*_KEY, "score"])
    return ratings.assign(counted=[verdicts.get(row[:2], math.nan) for row in rows])


def _agrees(verdicts: dict[tuple[str, ...], float], listener: tuple[str, ...], own: float) -> bool:
    return own in (0, 1) and verdicts.setdefault(listener, own) == own


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))  # no score reaches a thousand, so a comma is a point
    except ValueError:
        return math.nan


def add_ratings(results: Run, new: pd.DataFrame, replace: bool, advice: str) -> None:
    """Merge into the run's ratings. Where `counted` is NaN, the attention rule decides it.

    A score that is already there is changed only with `replace`; the error ends with `advice`.
    """
    path = results.folder / RATINGS
    if (before := results.ratings) is None:
        check_free(results.folder, [RATINGS])
    both = new if before is None else pd.concat([before, new], ignore_index=True)
    merged = both.drop_duplicates([*_KEY, "score"])
    if len(changed := merged[merged.duplicated(_KEY)]) and not replace:
        raise UserError(
            f"{path} already has other scores from listener {changed['listener'].iloc[0]} of the "
            f"study {changed['study'].iloc[0]}. {advice}"
        )
    merged = merged.drop_duplicates(_KEY, keep="last")
    # Other listeners keep their verdict, which may rest on anchors that this run doesn't have.
    judged = with_attention(merged).merge(new[LISTENER].drop_duplicates())
    verdicts = pd.concat([before, judged, new.dropna(subset="counted")])
    verdicts = verdicts.drop_duplicates(LISTENER, keep="last")
    with replacing(path) as partial:
        write_table(merged[[*_KEY, "score"]].merge(verdicts[[*LISTENER, "counted"]]), partial)
