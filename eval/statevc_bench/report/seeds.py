"""How much the figures move between draws of sources and references."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.table import Cell, Table, heading, number
from statevc_bench.results.publishing import publish_files
from statevc_bench.results.run import Run
from statevc_bench.results.tabular import write_table
from statevc_bench.scores.metrics import PAPER_METRICS


def write_spread(draws: Sequence[Run], folder: Path) -> str:
    """Write seeds.csv, a row per system and seed, and seeds.md. Return the table as text."""
    analyses = {results.record["pairs"]["seed"]: Analysis(results) for results in draws}
    first = next(iter(analyses.values()))
    frame = pd.concat([each.results.summary.assign(seed=seed) for seed, each in analyses.items()])
    header = ["Method", *(name for m in PAPER_METRICS for name in (heading(m), "SD", "Range"))]
    table = Table(f"Mean and spread over the seeds {', '.join(map(str, analyses))}", header)
    for name in first.systems:
        own = frame[frame["system"] == name]
        failed = own["failed"].sum()
        cells = [Cell(first.name(name) + (f" ({failed:,} failed)" if failed else ""))]
        for metric in PAPER_METRICS:
            stats = own[metric.name].agg(["mean", "std", "min", "max"])
            mean, deviation, low, high = (number(value, metric.digits) for value in stats)
            cells += [Cell(mean), Cell(deviation), Cell(f"{low} to {high}")]
        table.rows.append(cells)
    caveats = dict.fromkeys(note for each in analyses.values() for note in each.caveats)
    table.notes = [
        f"{first.setting.partition(', seed')[0]} of each draw.",
        *caveats,
        "The draws share their speakers, so this spread is narrower than each run's intervals.",
    ]
    with publish_files(folder, [results.record["id"] for results in draws]) as staging:
        write_table(frame[["seed", *frame.columns[:-1]]], staging / "seeds.csv")
        (staging / "seeds.md").write_text(table.markdown(), "utf-8")
    return table.plain()
