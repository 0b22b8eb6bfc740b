"""The tables of one output: its scores, its paired differences, and what the extra judges say."""

import string
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from statevc.io.wording import counted
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.table import TIE, Cell, Table, heading, number
from statevc_bench.results.layout import Output, Row
from statevc_bench.scores.metrics import PAPER_METRICS, Metric
from statevc_bench.scores.opinions import MOS_METRICS


def _figures(analysis: Analysis, output: Output, title: str, metrics: Sequence[Metric]) -> Table:
    """A row per system; the best in bold, and on a full run its ties marked."""
    table = Table(title, ["Method", *map(heading, metrics)])
    for part in output.parts:
        rivals = [row.system for row in (part.rows if output.rank_within_parts else output.rows)]
        if output.kind != "table":  # along a curve, λ = 0 would always have the best WER
            rivals = []
        ranks = {metric: analysis.ranking(metric, rivals) for metric in metrics}
        table.rows += [part.title] if part.title else []
        for row in part.rows:
            failed = analysis.failed[row.system]
            cells = [Cell(f"{row.label} ({failed:,} failed)" if failed else row.label)]
            for metric, (best, ties) in ranks.items():
                cell = Cell.of(analysis.estimate(metric, row.system), metric)
                cells.append(
                    replace(cell, bold=row.system in best, mark=TIE * (row.system in ties))
                )
            table.rows.append(cells)
    figures = [cell for row in table.rows if not isinstance(row, str) for cell in row]
    table.notes = [f"{analysis.setting}.", *analysis.caveats, analysis.interval_note]
    if any(cell.bold for cell in figures):
        tie = f" {TIE} can't be told from the best (paired, Holm-corrected)." * analysis.is_full
        table.notes.append(
            f"Bold is the best {'in each block' if output.rank_within_parts else 'system'}; "
            f"anchors are not ranked.{tie}"
        )
    if any(analysis.failed[row.system] for row in output.rows):
        table.notes.append("A system with failed pairs is scored on the rest, and is not ranked.")
    return table


def scores_table(analysis: Analysis, output: Output) -> Table:
    opinions = analysis.opinions
    table = _figures(analysis, output, output.caption, PAPER_METRICS)
    table.notes[0] += " WER and CER are percentages."
    record, rows = analysis.record, [row for part in output.parts for row in part.rows]
    lines = [line for line in table.rows if not isinstance(line, str)]
    if output.listeners or opinions:
        table.header += map(heading, MOS_METRICS)
        for row, line in zip(rows, lines, strict=True):
            rated = [opinions.estimate(m, row.system) if opinions else None for m in MOS_METRICS]
            line += [
                Cell.of(e, m) if e else Cell() for e, m in zip(rated, MOS_METRICS, strict=True)
            ]
        table.notes.append(
            opinions.note
            if opinions
            else "N-MOS and S-MOS need listeners' ratings; this run has none."
        )
    if speeds := record.get("speed"):
        _add_speed(analysis, table, lines, rows, speeds)
    if count := record["pairs"]["without_text"]:
        table.notes.append(
            f"No text for {counted(count, 'pair')}: there, WER and CER are against Whisper's "
            "transcript of the source."
        )
    table.notes += record["left_out"]
    for weights in record["weights"]:
        if weights["status"] == "no recorded hash":
            table.notes.append(
                f"{weights['file']} is unchecked: no hash of its release is on record."
            )

    letters: dict[str, str] = {}
    for row, line in zip(rows, lines, strict=True):
        if note := _reading(analysis, row):
            line[0] = replace(
                line[0], mark=letters.setdefault(note, string.ascii_lowercase[len(letters) % 26])
            )
    table.notes += [f"({letter}) Our reading: {note}." for note, letter in letters.items()]
    return table


def _add_speed(
    analysis: Analysis,
    table: Table,
    lines: list[list[Cell]],
    rows: list[Row],
    speeds: dict[str, Any],
) -> None:
    """Add the columns RTF and Memory. Only times from one machine are ranked."""
    timed = {row.system: speeds[row.system] for row in rows if row.system in speeds}
    machines = list(dict.fromkeys(speed["hardware"] for speed in timed.values()))
    rivals = [speed for name, speed in timed.items() if not analysis.systems[name].anchor]
    for key, title, digits in (("rtf", "RTF ↓", 3), ("memory_gb", "Memory (GB) ↓", 2)):
        values = [speed[key] for speed in rivals if speed[key]]
        best = min(values) if len(machines) == 1 and len(values) > 1 else None
        table.header.append(title)
        for row, line in zip(rows, lines, strict=True):
            if not (value := timed.get(row.system, {}).get(key)):
                line.append(Cell())
                continue
            machine = str(machines.index(timed[row.system]["hardware"]) + 1)
            mark = f"({machine})" if len(machines) > 1 else ""
            line.append(Cell(number(value, digits), bold=value == best, mark=mark))
    where = (
        machines[0]
        if len(machines) == 1
        else "; ".join(f"({i}) {m}" for i, m in enumerate(machines, 1))
    )
    table.notes.append(
        "RTF: seconds to convert one second of speech, one pair at a time and without loading. "
        f"Memory: the peak of main memory. Measured on {where or 'no machine'}."
        + (" Different machines are not ranked." if len(machines) > 1 else "")
    )


def _reading(analysis: Analysis, row: Row) -> str:
    system = analysis.systems[row.system]
    if not (fit := system.fit):
        return system.reading
    rank = f"Rank {system.settings['rank']}, fitted" if "rank" in system.settings else "Fitted"
    fitted = (
        f"{rank} on {fit['minutes']:g} minutes of the {fit['split']} split "
        f"({fit['speakers']} speakers, {fit['utterances']:,} utterances)"
    )
    return ". ".join(filter(None, [system.reading, fitted]))


def differences_table(analysis: Analysis, output: Output) -> Table | None:
    baseline = analysis.baseline(output)
    rows = [row for row in output.rows if row.system != baseline]
    if baseline is None or not rows:
        return None
    label = next(
        (r.label for r in output.rows if r.system == baseline), analysis.systems[baseline].label
    )
    table = Table(f"Paired differences: each system minus {label}", ["Method"])
    table.header += [f"Δ{metric.label}" for metric in PAPER_METRICS]
    table.header += [
        f"Detectable Δ{metric.label}" for metric in PAPER_METRICS[:2]
    ] * analysis.has_intervals
    for row in rows:
        gaps = {m: analysis.difference(m, row.system, baseline) for m in PAPER_METRICS}
        cells = [Cell(row.label), *(Cell.of(gap, m, signed=True) for m, gap in gaps.items())]
        for metric in PAPER_METRICS[:2] * analysis.has_intervals:
            least = gaps[metric].detectable
            cells.append(Cell("" if least is None else number(least, metric.digits)))
        table.rows.append(cells)
    table.notes = [
        f"{analysis.setting}; each difference uses the pairs that both systems finished."
    ]
    table.notes += [*analysis.caveats, analysis.interval_note]
    if analysis.has_intervals:
        table.notes.append(
            "Detectable: the smallest true difference that this run would show four times in five."
        )
    return table


def extra_table(analysis: Analysis, output: Output) -> Table | None:
    if not analysis.extra_metrics:
        return None
    table = _figures(analysis, output, "More judges", analysis.extra_metrics)
    table.notes += [f"{metric.label}: {metric.meaning}." for metric in analysis.extra_metrics]
    return table
