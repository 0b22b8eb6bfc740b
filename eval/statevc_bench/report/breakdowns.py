"""Tables that show what the headline figures rest on."""

import itertools
from dataclasses import replace

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.table import Cell, Table
from statevc_bench.scores.metrics import CER, SIM, WER, Metric


def by_sex(analysis: Analysis) -> list[Table]:
    pairs = analysis.results.pairs
    groups = {
        f"{a}→{b}": ((pairs["source_sex"] == a) & (pairs["reference_sex"] == b)).to_numpy()
        for a, b in itertools.product("FM", repeat=2)
    }
    if not (groups := {name: where for name, where in groups.items() if where.any()}):
        return []
    header = ["Method", *(f"{name} ({where.sum():,})" for name, where in groups.items())]
    note = "Source → target, with the number of pairs. A group too small for an interval has none."
    return [
        Table(
            f"{metric.label} by sex pairing",
            header,
            [
                [
                    Cell(s.label),
                    *(
                        Cell.of(analysis.scores.estimate(metric, name, w), metric)
                        for w in groups.values()
                    ),
                ]
                for name, s in analysis.systems.items()
            ],
            [note],
        )
        for metric in (SIM, WER)
    ]


def _readings(metric: Metric) -> dict[str, Metric]:
    return {
        "Protocol": metric,
        "Basic normaliser": replace(metric, columns=tuple(f"basic_{c}" for c in metric.columns)),
        "Mean over pairs": replace(metric, pooling="mean", columns=(metric.name,)),
    }


def sensitivity(analysis: Analysis, baseline: str | None) -> list[Table]:
    """WER and CER under the choices that the paper leaves open, and the differences under each."""
    tables = []
    for metric in (WER, CER):
        readings = _readings(metric)
        others = [baseline] if baseline and len(analysis.systems) > 1 else []
        header = ["Method", *readings, *(f"Δ {name.lower()}" for _ in others for name in readings)]
        table = Table(f"{metric.label} under other choices of normaliser and pooling", header)
        for name, system in analysis.systems.items():
            cells = [Cell.of(analysis.estimate(m, name), m) for m in readings.values()]
            cells += [
                Cell()
                if name == other
                else Cell.of(analysis.difference(m, name, other), m, signed=True)
                for other in others
                for m in readings.values()
            ]
            table.rows.append([Cell(system.label), *cells])
        table.notes = [
            "The protocol pools all edits, after Whisper's English normaliser. The basic one only "
            "lowers the case and deletes punctuation.",
            *(f"Δ: the system minus {analysis.systems[other].label}." for other in others),
        ]
        tables.append(table)
    return tables


def health(analysis: Analysis) -> Table:
    header = ["Method", "Failed", "Looping", "Clipped", "WER", "WER without loops"]
    table = Table("Failed, looping and clipped pairs", header)
    counted = analysis.results.summary[["failed", "looping", "clipped"]].to_numpy()
    for (name, system), counts in zip(analysis.systems.items(), counted, strict=True):
        estimates = analysis.estimate(WER, name), analysis.scores.without_loops(name)
        figures = [Cell.of(estimate, WER) for estimate in estimates]
        table.rows.append([Cell(system.label), *(Cell(f"{n:,}") for n in counts), *figures])
    table.notes = [
        "Looping: Whisper repeated itself; those insertions stay in the score. "
        "Clipped: at least one sample lay beyond full scale."
    ]
    return table
