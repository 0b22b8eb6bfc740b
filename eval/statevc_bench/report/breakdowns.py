"""An output's scores by sex pairing and by target speaker, as reviewers ask for them."""

import itertools

import numpy as np
import pandas as pd

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.columns import as_shown, figure
from statevc_bench.report.table import Cell, Table, heading, number
from statevc_bench.report.tables import label_of
from statevc_bench.report.terms import defined
from statevc_bench.results.layout import Output
from statevc_bench.scores.metrics import Metric


def by_sex(analysis: Analysis, output: Output, metric: Metric) -> Table | None:
    pairs, metric = analysis.results.pairs, as_shown(metric, output)
    groups = {
        f"{a}→{b}": ((pairs["source_sex"] == a) & (pairs["reference_sex"] == b)).to_numpy()
        for a, b in itertools.product("FM", repeat=2)
    }
    if not (groups := {name: where for name, where in groups.items() if where.any()}):
        return None
    header = ["Method", *(f"{name} ({where.sum():,})" for name, where in groups.items())]
    table, data = Table(f"{heading(metric)} by sex pairing", header), []
    for row in output.rows:
        own = {name: analysis.scores.estimate(metric, row.system, w) for name, w in groups.items()}
        table.rows.append([label_of(row), *(figure(e, metric, output) for e in own.values())])
        data += [
            {"system": row.system, "label": row.label}
            | {"source_sex": name[0], "reference_sex": name[-1], "pairs": estimate.count}
            | estimate.columns(metric.name, metric.floor)
            for name, estimate in own.items()
        ]
    table.data = pd.DataFrame(data)
    table.notes = [f"{analysis.setting}.", *analysis.caveats, defined(metric)]
    table.notes.append("Source → target, female or male, with the number of pairs.")
    if unknown := len(pairs) - sum(where.sum() for where in groups.values()):
        table.notes.append(f"Left out: {unknown:,} of the pairs, for want of a speaker's sex.")
    if output.intervals and analysis.has_intervals:
        table.notes.append(f"{analysis.interval_note} A group that is too small has none.")
    return table


def by_speaker(analysis: Analysis, output: Output, metric: Metric) -> Table | None:
    pairs, metric = analysis.results.pairs, as_shown(metric, output)
    known = pairs[pairs["reference_speaker"] != ""]
    if known.empty:
        return None
    speakers = known.groupby("reference_speaker")["reference_sex"].agg(["max", "size"])
    # Shorter first, so that numbers are in order.
    speakers = speakers.loc[sorted(speakers.index, key=lambda name: (len(name), name))]
    frames = [
        _pooled(analysis, metric, row.system)
        .reindex(speakers.index)
        .reset_index(names="reference_speaker")
        .assign(system=row.system, label=row.label)
        for row in output.rows
    ]
    table = Table(f"{heading(metric)} by target speaker", ["Speaker", "Pairs"])
    table.header += [row.label for row in output.rows]
    table.latex = {row.label: row.latex for row in output.rows if row.latex}
    figures = zip(*(frame[metric.name] for frame in frames), strict=True)
    for (name, sex, count), values in zip(speakers.itertuples(), figures, strict=True):
        cells = [Cell(f"{name} ({sex})" if sex else name), Cell(f"{count:,}")]
        table.rows.append([*cells, *(Cell(number(value, metric.digits)) for value in values)])
    table.data = pd.concat(frames)[["system", "label", "reference_speaker", "pairs", metric.name]]
    table.notes = [f"{analysis.setting}.", *analysis.caveats, defined(metric)]
    table.notes.append("No intervals: each row rests on one target speaker.")
    if unknown := len(pairs) - len(known):
        table.notes.append(f"Left out: {unknown:,} of the pairs, for want of a target speaker.")
    return table


def _pooled(analysis: Analysis, metric: Metric, system: str) -> pd.DataFrame:
    """By target speaker: the figure, and the number of finished `pairs`."""
    values = np.stack([analysis.scores.column(system, column) for column in metric.columns])
    terms = pd.DataFrame(np.transpose(metric.terms(values)), columns=["above", "below"])
    speakers = analysis.results.pairs["reference_speaker"].to_numpy()
    sums = terms.assign(pairs=1, speaker=speakers).dropna().groupby("speaker").sum()
    figures = sums["above"] / sums["below"].where(sums["below"] > 0)
    return sums[["pairs"]].assign(**{metric.name: figures})
