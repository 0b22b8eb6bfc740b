"""Tables that show what the headline figures rest on."""

from dataclasses import replace

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.table import Cell, Table
from statevc_bench.scores.metrics import Metric


def _readings(metric: Metric) -> dict[str, Metric]:
    other = {"Mean over pairs": replace(metric, pooling="mean", columns=(metric.name,))}
    if metric.pooling != "percent":
        other = {"Pooled edits": replace(metric, pooling="percent")}
    return {
        "As scored": metric,
        "Basic normaliser": replace(metric, columns=tuple(f"basic_{c}" for c in metric.columns)),
        **other,
    }


def sensitivity(analysis: Analysis, baseline: str | None) -> list[Table]:
    """WER and CER under the choices that the paper leaves open, and the differences under each."""
    tables = []
    for metric in (analysis.wer, analysis.cer):
        readings = _readings(metric)
        others = [baseline] if baseline and len(analysis.systems) > 1 else []
        header = ["Method", *readings, *(f"Δ {name.lower()}" for _ in others for name in readings)]
        table = Table(f"{metric.label} under other choices of normaliser and pooling", header)
        for name in analysis.systems:
            cells = [Cell.of(analysis.estimate(m, name), m) for m in readings.values()]
            cells += [
                Cell()
                if name == other
                else Cell.of(analysis.difference(m, name, other), m, signed=True)
                for other in others
                for m in readings.values()
            ]
            table.rows.append([Cell(analysis.name(name)), *cells])
        table.notes = [
            "The basic normaliser only lowers the case and deletes punctuation.",
            *(f"Δ: the system minus {analysis.name(other)}." for other in others),
        ]
        tables.append(table)
    return tables


def health(analysis: Analysis) -> Table:
    rate = analysis.error_rate
    header = ["Method", "Failed", "Looping", "Clipped", rate.label, f"{rate.label} without loops"]
    table = Table("Failed, looping and clipped pairs", header)
    counted = analysis.results.summary[["failed", "looping", "clipped"]].to_numpy()
    for name, counts in zip(analysis.systems, counted, strict=True):
        estimates = analysis.estimate(rate, name), analysis.scores.without_loops(name, rate)
        figures = [Cell.of(estimate, rate) for estimate in estimates]
        table.rows.append([Cell(analysis.name(name)), *(Cell(f"{n:,}") for n in counts), *figures])
    table.notes = [
        "Looping: the recogniser repeated itself; those insertions stay in the score. "
        "Clipped: at least one sample lay beyond full scale."
    ]
    return table
