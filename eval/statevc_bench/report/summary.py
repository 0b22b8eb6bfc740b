"""The figures of a run as CSV rows, in full precision."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.paper import comparison
from statevc_bench.scores.metrics import WER
from statevc_bench.scores.opinions import MOS_METRICS, Opinions
from statevc_bench.scores.statistics import Estimate
from statevc_bench.systems.system import Output


def _columns(name: str, estimate: Estimate | None, floor: float | None = None) -> dict[str, Any]:
    low = high = None
    if estimate and estimate.margin is not None:
        low, high = estimate.value - estimate.margin, estimate.value + estimate.margin
        low = low if floor is None else max(low, floor)
    return {name: estimate and estimate.value, f"{name}_low": low, f"{name}_high": high}


def _system_row(analysis: Analysis, name: str) -> dict[str, Any]:
    failed = analysis.failed[name]
    row: dict[str, Any] = {"system": name, "pairs": len(analysis.results.pairs) - failed}
    for metric in analysis.results.metrics:
        floor = None if metric.pooling == "mean" else 0
        row |= _columns(metric.name, analysis.estimate(metric, name), floor)
    no_loops = analysis.scores.column(name, "loops") == 0
    return row | {
        "failed": failed,
        "looping": analysis.count(name, "loops"),
        "clipped": analysis.count(name, "clipped"),
        "wer_without_loops": analysis.scores.estimate(WER, name, no_loops).value,
    }


def _frame(analysis: Analysis, rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(
        [{k: float("nan") if v is None else v for k, v in r.items()} for r in rows]
    )
    return frame.assign(**analysis.results.stamp)


def summary_frame(analysis: Analysis) -> pd.DataFrame:
    return _frame(analysis, [_system_row(analysis, name) for name in analysis.systems])


def output_frame(analysis: Analysis, output: Output, opinions: Opinions | None) -> pd.DataFrame:
    """A line per row of the output, with its paired differences and the paper's figures."""
    baseline, theirs, lines = analysis.baseline(output), comparison(analysis, output), []
    for part in output.parts:
        for row in part.rows:
            line = {"part": part.title, "label": row.label, **_system_row(analysis, row.system)}
            for metric in MOS_METRICS * bool(output.listeners or opinions):
                rated = opinions.estimate(metric, row.system) if opinions else None
                line |= _columns(metric.name, rated) | {
                    f"{metric.name}_listeners": rated and rated.count
                }
            if baseline:
                line["baseline"] = baseline
                for metric in analysis.results.metrics:
                    gap = analysis.difference(metric, row.system, baseline)
                    line |= _columns(f"{metric.name}_difference", gap)
            for key, value in theirs.get(row.system, {}).items():
                line[key if key == "reproduced" else f"paper_{key}"] = value
            lines.append(line)
    return _frame(analysis, lines)
