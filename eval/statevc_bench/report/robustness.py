"""How each system's scores change with a condition, from a run for each level."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from statevc.io.errors import UserError
from statevc_bench.report.departures import levels
from statevc_bench.report.latex import figure_float, table_float
from statevc_bench.report.sections import figure_notes
from statevc_bench.report.series import Series
from statevc_bench.report.table import Cell, Table, heading
from statevc_bench.results.layout import Output
from statevc_bench.results.publishing import publish_files
from statevc_bench.results.run import Run
from statevc_bench.results.tabular import write_table
from statevc_bench.scores.statistics import Estimator

NAME = "robustness"
ROBUSTNESS_FILES = [NAME + end for end in (".csv", ".md", ".tex", ".png", ".pdf", "_figure.tex")]


def write_robustness(runs: Sequence[Run], folder: Path) -> str:
    """Write ROBUSTNESS_FILES, and return the table as text."""
    from statevc_bench.report.robustness_plot import draw

    series = Series(runs)
    if any(folder.resolve() == run.folder.resolve() for run in runs):
        raise UserError(f"{folder}: is one of the runs; give another folder for their plot")
    table, failed = _tabulate(series), any(any(own.failed.values()) for _, own in series.steps())
    notes = figure_notes(series.common, failed) + _about_inputs(series)
    wide = Output(NAME, width="full" if len(series.varied) > 1 else "column")
    texts = {
        f"{NAME}.md": table.markdown(),
        f"{NAME}.tex": table_float(table, Output(NAME), f"tab:{NAME}", series.common.warning),
        f"{NAME}_figure.tex": figure_float(NAME, table.title, "", notes, wide, f"fig:{NAME}"),
    }
    with publish_files(folder, [run.record["id"] for run in runs]) as staging:
        write_table(table.frame(), staging / f"{NAME}.csv")
        for name, text in texts.items():
            (staging / name).write_text(text, "utf-8")
        draw(series, wide, staging / NAME)
    return f"{table.plain()}\nThe plot is {folder / NAME}.png"


def _about_inputs(series: Series) -> list[str]:
    noises = {own.record.get("condition", {}).get("noise") for _, own in series.steps()} - {None}
    return [
        *(f"The noise is {noise}." for noise in noises),
        "SIM is always to the whole, clean reference.",
    ]


def _tabulate(series: Series) -> Table:
    baseline, lines = series.baseline, []
    table = Table("Robustness", ["Method", *map(heading, series.metrics)])
    table.header += [f"Δ{metric.label}" for metric in series.metrics if baseline]
    for title, analysis in series.steps():
        table.rows.append(title[0].upper() + title[1:])
        run = analysis.results
        for line in run.summary.to_dict("records"):
            name = line["system"]
            failed = f" ({line['failed']:,} failed)" if line["failed"] else ""
            cells = [Cell(series.name(name) + failed)]
            cells += [Cell.of(analysis.estimate(metric, name), metric) for metric in series.metrics]
            if baseline and analysis is not baseline and name in baseline.systems:
                both = _side_by_side(name, run, baseline.results)
                for metric in series.metrics:
                    change = both.difference(metric, "this", "baseline")
                    cells.append(Cell.of(change, metric, signed=True))
                    line.update(change.columns(f"{metric.name}_change").items())
            table.rows.append(cells + [Cell()] * (len(table.header) - len(cells)))
            lines.append({key: levels(run.record).get(key) for key in series.varied} | line)
    common = series.common
    table.notes = [
        f"{common.setting}.",
        *common.caveats,
        *_about_inputs(series),
        common.interval_note,
    ]
    if baseline:
        table.notes.append("Δ: the change from the baseline, on the same pairs.")
    table.data = pd.DataFrame(lines)
    return table


def _side_by_side(system: str, run: Run, baseline: Run) -> Estimator:
    scores = [
        own.scores[own.scores["system"] == system].assign(system=name)
        for name, own in (("this", run), ("baseline", baseline))
    ]
    return Estimator(run.pairs, pd.concat(scores, ignore_index=True))
