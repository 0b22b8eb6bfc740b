"""A table, and its text as Markdown and plain text. Every cell is escaped."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd
from tabulate import tabulate

from statevc_bench.scores.metrics import Metric
from statevc_bench.scores.statistics import Estimate

TIE = "†"


@dataclass(frozen=True)
class Cell:
    text: str = ""
    margin: str = ""  # half the 95% interval
    bold: bool = False
    mark: str = ""  # raised: a footnote's letter, or the sign of a tie
    latex: str = ""  # the author's own, which takes the text's place in .tex files
    cite: str = ""  # a key of the .bib file

    @staticmethod
    def of(estimate: Estimate, metric: Metric, signed: bool = False) -> "Cell":
        margin = "" if estimate.margin is None else number(estimate.margin, metric.digits)
        return Cell(number(estimate.value, metric.digits, signed), margin)

    @property
    def with_margin(self) -> str:
        return f"{self.text} ± {self.margin}" if self.margin else self.text


def number(value: float, digits: int, signed: bool = False) -> str:
    sign = "+" if signed else ""
    return "–" if math.isnan(value) else f"{value:{sign}z.{digits}f}".replace("-", "−")


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else number(p, 3)


def heading(metric: Metric) -> str:
    return f"{metric.label} {'↑' if metric.higher_is_better else '↓'}"


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell] | str] = field(default_factory=list)  # a string heads a block
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1  # on the left; the others hold figures
    latex: dict[str, str] = field(default_factory=dict)  # the author's own, for title and headings
    data: pd.DataFrame | None = None  # the figures in full precision

    @property
    def lines(self) -> list[list[Cell]]:
        """The rows that aren't headings."""
        return [row for row in self.rows if not isinstance(row, str)]

    def only(self, columns: Sequence[int]) -> "Table":
        return replace(
            self,
            header=[self.header[i] for i in columns],
            rows=[row if isinstance(row, str) else [row[i] for i in columns] for row in self.rows],
            text_columns=sum(i < self.text_columns for i in columns),
        )

    def without_empty_columns(self) -> "Table":
        return self.only(
            [i for i in range(len(self.header)) if any(own[i].text for own in self.lines)]
        )

    def split(self, widths: Sequence[float], room: float) -> list["Table"]:
        """Share out columns of these widths among tables that fit. Each repeats the first."""
        groups = [[0]]
        for i in range(1, len(widths)):
            if len(groups[-1]) > 1 and sum(widths[j] for j in (*groups[-1], i)) > room:
                groups.append([0])
            groups[-1].append(i)
        return [*map(self.only, groups)]

    def frame(self) -> pd.DataFrame:
        """For a CSV file: its `data`, or else its text."""
        if self.data is not None:
            return self.data
        return pd.DataFrame(
            [[c.with_margin for c in line] for line in self.lines], None, self.header
        )

    def plain(self) -> str:
        def show(cell: Cell) -> str:
            mark = f" [{cell.mark}]" if cell.mark.isalpha() else cell.mark
            return f"{cell.with_margin}*{mark}" if cell.bold else cell.with_margin + mark

        table = self.without_empty_columns()
        rows = [[f"-- {row}"] if isinstance(row, str) else [*map(show, row)] for row in table.rows]
        notes = (wrapped(re.sub("^Bold is", "* is", note)) for note in self.notes)
        return "\n".join(
            [self.title, "", tabulate(rows, table.header, disable_numparse=True), "", *notes, ""]
        )

    def markdown(self) -> str:
        def show(cell: Cell) -> str:
            text = f"**{as_markdown(cell.text)}**" if cell.bold else as_markdown(cell.text)
            text = replace(cell, text=text).with_margin
            return f"{text}<sup>{cell.mark}</sup>" if cell.mark else text

        width = len(self.header)
        rows = [
            [*map(as_markdown, self.header)],
            [":--"] * self.text_columns + ["--:"] * (width - self.text_columns),
            *(
                [f"*{as_markdown(row)}*", *[""] * (width - 1)]
                if isinstance(row, str)
                else [*map(show, row)]
                for row in self.rows
            ),
        ]
        lines = [f"| {' | '.join(row)} |" for row in rows]
        notes = [f"- {as_markdown(note)}" for note in self.notes]
        return "\n".join([f"## {as_markdown(self.title)}", "", *lines, "", *notes, ""])


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False)


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))
