"""Paired differences from an output's baseline, with corrected p-values: a table per judge."""

import numpy as np
import pandas as pd

from statevc.io.wording import counted
from statevc_bench.report.analysis import Analysis, is_rated
from statevc_bench.report.columns import as_shown
from statevc_bench.report.comparisons import Difference, Verdict
from statevc_bench.report.table import Cell, Table, number, p_value
from statevc_bench.report.tables import label_of
from statevc_bench.report.terms import defined
from statevc_bench.results.layout import Output, Row
from statevc_bench.scores.metrics import Metric


def differences_tables(analysis: Analysis, output: Output) -> dict[str, Table]:
    """By the metric's name."""
    if (baseline := analysis.baseline(output)) is None:
        return {}
    tables, comparisons = {}, analysis.comparisons(output)
    for name, metric in analysis.metrics.items():
        gaps = [
            (row, comparisons.of(metric, row.system, baseline))
            for row in output.rows
            if row.system != baseline
        ]
        if gaps := [(row, gap) for row, gap in gaps if gap.estimate.count]:
            tables[name] = _table(analysis, output, as_shown(metric, output), baseline, gaps)
    return tables


def _table(
    analysis: Analysis,
    output: Output,
    metric: Metric,
    baseline: str,
    gaps: list[tuple[Row, Difference]],
) -> Table:
    label = next((r.label for r in output.rows if r.system == baseline), analysis.name(baseline))
    comparisons, data = analysis.comparisons(output), []
    header = ["Method", "Verdict", f"Δ{metric.label}", f"p ({comparisons.correction})"]
    title = f"Paired differences in {metric.label}: each system minus {label}"
    table = Table(title, [*header, "Detectable"], text_columns=2)
    for row, gap in gaps:
        least = gap.estimate.detectable
        cells = [label_of(row), Cell(gap.verdict.value), Cell.of(gap.estimate, metric, signed=True)]
        tests = ["", ""] if least is None else [p_value(gap.p), number(least, metric.digits)]
        table.rows.append([*cells, *map(Cell, tests)])
        data.append(
            {"system": row.system, "label": row.label, "baseline": baseline, "metric": metric.name}
            | gap.estimate.columns("difference")
            | {"listeners" if is_rated(metric) else "pairs": gap.estimate.count}
            | {
                "p": gap.estimate.p if gap.is_tested else np.nan,
                "p_corrected": gap.p if gap.is_tested else np.nan,
                "comparisons": comparisons.count,
                "detectable": least,
                "verdict": gap.verdict.value,
            }
        )
    table.data = pd.DataFrame(data)
    table.notes = [f"{analysis.setting}.", *analysis.caveats, defined(metric)]
    if analysis.opinions and is_rated(metric):
        table.notes.append(analysis.opinions.note)
    else:
        table.notes.append(f"Δ uses the pairs that both finished. {analysis.interval_note}")
    if not any(gap.is_tested for _, gap in gaps) and not analysis.has_intervals:
        return table.only([0, 2])
    table.notes.append(
        f"p is corrected for the {counted(comparisons.count, 'comparison')} between the main "
        "table's systems, and the intervals are not. Better or worse: p < 0.05. Detectable: the "
        "smallest true difference that one uncorrected test would show four times in five."
    )
    every = f"all {analysis.record['pairs']['of']:,} pairs"
    about = {
        Verdict.NEEDS_ALL: f"it may be chance, but could be real on {every}",
        Verdict.TOO_CLOSE_FOR_ALL: f"it may be chance, and at this size would be so on {every} too",
        Verdict.TOO_CLOSE: "it may be chance",
        Verdict.UNTESTED: "too few pairs or speakers have a score for both systems",
    }
    verdicts = {gap.verdict for _, gap in gaps}
    table.notes += [
        f"{key.capitalize()}: {text}." for key, text in about.items() if key in verdicts
    ]
    return table
