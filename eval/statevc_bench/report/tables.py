"""An output's table of scores, and its table of what the extra judges say."""

import string
from collections.abc import Sequence
from dataclasses import replace

from statevc.io.wording import counted
from statevc_bench.report import terms
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.citations import METHODS
from statevc_bench.report.columns import columns_of, fill
from statevc_bench.report.summary import output_frame
from statevc_bench.report.table import TIE, Cell, Table
from statevc_bench.results.layout import Column, Output, Row


def label_of(row: Row) -> Cell:
    return Cell(row.label, latex=row.latex)


def _table(analysis: Analysis, output: Output, title: str, columns: Sequence[Column]) -> Table:
    filled = [fill(analysis, output, column) for column in columns]
    table = Table(title, ["Method", *(column.heading for column in filled)])
    table.latex = {column.heading: column.latex for column in filled if column.latex}
    lines = zip(*(column.cells for column in filled), strict=True)
    for part in output.parts:
        if heading := part.title or part.latex:
            table.rows.append(heading)
            table.latex |= {heading: part.latex} if part.latex else {}
        for row in part.rows:
            label = label_of(row)
            if failed := analysis.failed[row.system]:
                count = f" ({failed:,} failed)"
                label = Cell(row.label + count, latex=row.latex and row.latex + count)
            table.rows.append([label, *next(lines)])
    table.notes = [f"{analysis.setting}.", *analysis.caveats]
    own = [note for column in filled for note in column.notes]
    table.notes += reversed(dict.fromkeys(reversed(own)))  # a shared one follows its last column
    table.notes += _about_marks(analysis, output, table)
    return table


def _about_marks(analysis: Analysis, output: Output, table: Table) -> list[str]:
    cells = [cell for line in table.lines for cell in line]
    notes = [analysis.interval_note] if output.intervals or not analysis.has_intervals else []
    if any(cell.bold for cell in cells):
        where = " in its block" if output.rank_within_parts else ""
        ties = (
            f"{TIE} marks those that can't be told from it (paired test, corrected p ≥ 0.05)."
            if analysis.has_intervals
            else "Its lead may be chance."
        )
        notes.append(f"Bold is the best figure{where}. {ties}")
    if any(analysis.systems[row.system].anchor for row in output.rows):
        notes.append(terms.ANCHORS)
    if any(analysis.failed[row.system] for row in output.rows):
        notes.append("A system with failed pairs is scored on the rest, and is not ranked.")
    return notes


def scores_table(analysis: Analysis, output: Output) -> Table:
    table = _table(analysis, output, output.caption, columns_of(analysis, output))
    if output.latex_caption and output.kind == "table":  # otherwise it is the figure's
        table.latex[table.title] = output.latex_caption
    table.data = output_frame(analysis, output)
    record, rows = analysis.record, [row for part in output.parts for row in part.rows]
    if count := record["pairs"]["without_text"]:
        table.notes.append(
            f"No text for {counted(count, 'pair')}: there, WER and CER are against the "
            "recogniser's transcript of the source."
        )
    table.notes += twin_notes(analysis, output)
    table.notes += [
        f"{row.label} is the same system as {analysis.name(row.system)}."
        for row in rows
        if row.label != analysis.name(row.system)
    ]
    table.notes += [note for note in record["left_out"] if note not in analysis.caveats]
    table.notes += [
        f"{weights['file']} is unchecked: no hash of its release is on record."
        for weights in record["weights"]
        if weights["status"] == "no recorded hash"
    ]

    letters: dict[str, str] = {}
    uncited = dict(METHODS) if output.cite else {}
    for row, line in zip(rows, table.lines, strict=True):
        if not row.latex:  # which is the author's, citation and all
            line[0] = replace(line[0], cite=uncited.pop(analysis.systems[row.system].builtin, ""))
        if note := _assumption(analysis, row):
            letter = letters.setdefault(note, string.ascii_lowercase[len(letters) % 26])
            line[0] = replace(line[0], mark=letter)
    table.notes += [f"({letter}) Our assumption: {note}." for note, letter in letters.items()]
    return table


def twin_notes(analysis: Analysis, output: Output) -> list[str]:
    """For rivals only: curves are known to meet at λ = 0."""
    return [
        f"{terms.listed(map(analysis.name, names))} have identical audio on every pair."
        for names in (analysis.twins(output.rows) if analysis.races(output) else [])
    ]


def _assumption(analysis: Analysis, row: Row) -> str:
    system = analysis.systems[row.system]
    if not (fit := system.fit):
        return system.reading
    rank = f"Rank {system.settings['rank']}, fitted" if "rank" in system.settings else "Fitted"
    fitted = (
        f"{rank} on {fit['minutes']:g} minutes of the {fit['split']} split "
        f"({fit['speakers']} speakers, {fit['utterances']:,} utterances)"
    )
    return ". ".join(filter(None, [system.reading, fitted]))


def judges_table(analysis: Analysis, output: Output, main: Table) -> Table | None:
    """The judges that the output's `main` table has no column for."""
    shown = {column.name for column in columns_of(analysis, output)}
    if not (rest := [Column(m.name) for m in analysis.extra_metrics if m.name not in shown]):
        return None
    table = _table(analysis, output, "More judges", rest)
    table.data = main.data
    return table
