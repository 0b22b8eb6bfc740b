"""Setting a run beside the paper's published figures, where it is comparable with them."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.departures import departures
from statevc_bench.report.table import Cell, Table, number
from statevc_bench.results.layout import Output
from statevc_bench.scores.metrics import PAPER_METRICS, SIM, WER, Metric
from statevc_bench.systems.system import SystemInfo

PAPER_PAIRS = 7800
VERDICTS = ("reproduced", "same_order")
SIM_TOLERANCE = 0.003
WER_TOLERANCE, WER_SHARE = 1.0, 0.15  # points, or a share of the published figure if that is more


@cache
def published() -> dict[str, Any]:
    figures: dict[str, Any] = json.loads(Path(__file__).with_name("paper.json").read_text("utf-8"))
    return figures


def figures_of(system: SystemInfo, table: str = "") -> dict[str, Any] | None:
    """What the paper gives for this method with these settings, in `table` if it has that one."""
    tables = {name: published()[name] for name in ("table1", "table2")}
    known = tables.get(table) or tables["table1"] | tables["table2"]
    return next((f for f in known.values() if system.is_(f["builtin"], f.get("changes"))), None)


def follows_the_paper(analysis: Analysis) -> bool:
    """Whether the run has the paper's corpus, unchanged, and scores it as the paper does."""
    record = analysis.record
    if record["corpus"] != "LibriSpeech test-clean" or record["pairs"]["of"] != PAPER_PAIRS:
        return False
    if departures(record):
        return False
    pairs, known = analysis.results.pairs, known_audio()
    return all(
        fingerprint.startswith(known[id])
        for role in ("source", "reference")
        for id, fingerprint in set(zip(pairs[role], pairs[f"{role}_fingerprint"], strict=True))
        if fingerprint and id in known
    )


@cache
def known_audio() -> dict[str, str]:
    """How the fingerprints of test-clean's sources and references begin, at seed 0."""
    known: dict[str, str] = json.loads(Path(__file__).with_name("test-clean.json").read_text())
    return known


def comparison(analysis: Analysis, output: Output) -> dict[str, dict[str, Any]]:
    """For each system that the paper has: its published figures, and `reproduced`."""
    record = analysis.record
    if record["stack"] != "paper" or not follows_the_paper(analysis):
        return {}
    theirs = {}
    for row in output.rows:
        figures = figures_of(analysis.systems[row.system], output.name)
        if figures and analysis.results.has_released_weights(row.system):
            theirs[row.system] = {metric.name: figures[metric.name] for metric in PAPER_METRICS}
    complete = {name: own for name, own in theirs.items() if not analysis.failed[name]}
    return {name: own | _verdicts(analysis, name, complete) for name, own in theirs.items()}


def _tolerance(metric: Metric, figure: float) -> float:
    return SIM_TOLERANCE if metric == SIM else max(WER_TOLERANCE, WER_SHARE * figure)


def _verdicts(analysis: Analysis, name: str, theirs: dict[str, dict[str, float]]) -> dict[str, str]:
    """Whether the row is `reproduced`, and, apart from that, whether it has the `same_order`."""
    if name not in theirs or not analysis.is_full:
        cause = "partial run" if name in theirs else "pairs failed"
        return dict.fromkeys(VERDICTS, f"open: {cause}")
    missed, swapped = [], []
    for metric in (SIM, WER):
        ours = {other: analysis.estimate(metric, other).value for other in theirs}
        paper = {other: figures[metric.name] for other, figures in theirs.items()}
        if abs(ours[name] - paper[name]) > _tolerance(metric, paper[name]):
            missed.append(metric.label)
        gaps = [
            (paper[name] - paper[other]) * (ours[name] - ours[other])
            for other in theirs
            if abs(paper[name] - paper[other]) > _tolerance(metric, max(paper[name], paper[other]))
        ]
        if any(gap <= 0 for gap in gaps):
            swapped.append(metric.label)
    faults = zip(VERDICTS, (missed, swapped), strict=True)
    return {key: f"no: {', '.join(own)}" if own else "yes" for key, own in faults}


def paper_table(analysis: Analysis, output: Output) -> Table | None:
    if not (theirs := comparison(analysis, output)):
        return None
    columns = [name for m in PAPER_METRICS for name in (m.label, f"Paper {m.label}", f"Δ{m.label}")]
    table = Table(
        "Beside the paper", ["Method", "Reproduced", "Same order", *columns], text_columns=3
    )
    data = []
    for row in output.rows:
        if figures := theirs.get(row.system):
            line = {"system": row.system, "label": row.label} | {k: figures[k] for k in VERDICTS}
            cells = [Cell(row.label, latex=row.latex), *(Cell(figures[key]) for key in VERDICTS)]
            for metric in PAPER_METRICS:
                ours, paper = analysis.estimate(metric, row.system), figures[metric.name]
                gap = number(ours.value - paper, metric.digits, signed=True)
                cells += [Cell.of(ours, metric), Cell(number(paper, metric.digits)), Cell(gap)]
                line |= ours.columns(metric.name) | {f"paper_{metric.name}": paper}
            table.rows.append(cells)
            data.append(line)
    table.data = pd.DataFrame(data)
    table.notes = [
        f"{analysis.setting}.",
        *analysis.caveats,
        f"Published figures: {published()['source']}. Δ: this run minus the paper.",
        f"Reproduced, on all {PAPER_PAIRS:,} pairs: SIM within "
        f"{SIM_TOLERANCE}, and WER within {WER_TOLERANCE:g} point or {WER_SHARE:.0%}, whichever is "
        "larger. The authors' pair list is not public, so no closer match can be expected. Order "
        "is judged only between rows whose published gap exceeds that tolerance.",
    ]
    return table
