"""A table, and its text as Markdown, LaTeX and plain text. Every cell is escaped."""

import math
import re
import textwrap
import unicodedata
from dataclasses import dataclass, field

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

    @staticmethod
    def of(estimate: Estimate, metric: Metric, signed: bool = False) -> "Cell":
        margin = "" if estimate.margin is None else number(estimate.margin, metric.digits)
        return Cell(number(estimate.value, metric.digits, signed), margin)


def number(value: float, digits: int, signed: bool = False) -> str:
    return "–" if math.isnan(value) else f"{value:{'+' * signed}z.{digits}f}".replace("-", "−")


def heading(metric: Metric) -> str:
    return f"{metric.label} {'↑' if metric.higher_is_better else '↓'}"


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell] | str] = field(default_factory=list)  # a string heads a block
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1  # on the left; the others hold figures

    def plain(self) -> str:
        def show(cell: Cell) -> str:
            mark = f" [{cell.mark}]" if cell.mark.isalpha() else cell.mark
            return cell.text + f" ± {cell.margin}" * bool(cell.margin) + "*" * cell.bold + mark

        rows = [[f"-- {row}"] if isinstance(row, str) else [*map(show, row)] for row in self.rows]
        notes = (
            textwrap.fill(re.sub("^Bold is", "* is", note), 100, subsequent_indent="  ")
            for note in self.notes
        )
        return "\n".join(
            [self.title, "", tabulate(rows, self.header, disable_numparse=True), "", *notes, ""]
        )

    def markdown(self) -> str:
        def show(cell: Cell) -> str:
            text = f"**{_markdown(cell.text)}**" if cell.bold else _markdown(cell.text)
            return (
                text
                + f" ± {cell.margin}" * bool(cell.margin)
                + f"<sup>{cell.mark}</sup>" * bool(cell.mark)
            )

        width = len(self.header)
        rows = [
            [*map(_markdown, self.header)],
            [":--"] * self.text_columns + ["--:"] * (width - self.text_columns),
            *(
                [f"*{_markdown(row)}*", *[""] * (width - 1)]
                if isinstance(row, str)
                else [*map(show, row)]
                for row in self.rows
            ),
        ]
        lines = [f"| {' | '.join(row)} |" for row in rows]
        notes = [f"- {_markdown(note)}" for note in self.notes]
        return "\n".join([f"## {_markdown(self.title)}", "", *lines, "", *notes, ""])

    def latex(self) -> str:
        """A `table` environment. It needs only the package booktabs."""

        def show(cell: Cell) -> str:
            text = rf"\textbf{{{_latex(cell.text)}}}" if cell.bold else _latex(cell.text)
            margin = rf"{{\scriptsize\,$\pm$\,{cell.margin}}}" * bool(cell.margin)
            return text + margin + rf"\textsuperscript{{{_latex(cell.mark)}}}" * bool(cell.mark)

        width, body = len(self.header), []
        for row in self.rows:
            if isinstance(row, str):
                body += [
                    r"\midrule",
                    rf"\multicolumn{{{width}}}{{l}}{{\textit{{{_latex(row)}}}}} \\",
                ]
            else:
                body += [r"\midrule"] * (not body) + [" & ".join(map(show, row)) + r" \\"]
        alignment = "l" * self.text_columns + "r" * (width - self.text_columns)
        caption = re.sub(r"^(Table|Figure) \d: ", "", self.title)  # LaTeX numbers it
        return "\n".join(
            [
                r"\begin{table}",
                rf"\centering\{'small' if width <= 6 else 'scriptsize'}",
                rf"\caption{{{_latex(caption)}}}",
                rf"\begin{{tabular}}{{{alignment}}}",
                r"\toprule",
                " & ".join(map(_latex, self.header)) + r" \\",
                *body,
                r"\bottomrule",
                r"\end{tabular}",
                r"\par\smallskip\raggedright\footnotesize",
                *(_latex(note) + r"\par" for note in self.notes),
                r"\end{table}",
                "",
            ]
        )


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))


_LATEX = {
    **{c: f"\\{c}" for c in "&%$#_{}"},
    **{c: f"{{{c}}}" for c in "[]*"},  # which the line break before them would take as its own
    **{c: f"${c}$" for c in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': "''",
    "−": "$-$",
    "–": "--",
    "±": r"$\pm$",
    "×": r"$\times$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "→": r"$\rightarrow$",
    "λ": r"$\lambda$",
    "Δ": r"$\Delta$",
    TIE: r"$\dagger$",
}


def _latex(text: str) -> str:
    def escape(c: str) -> str:
        # pdfLaTeX sets ASCII letters with the common accents, and stops at most other characters.
        known = c < "\u0100" and unicodedata.normalize("NFD", c)[0].isascii()
        return _LATEX.get(c, c if known or c in "ßøØæÆ" else f"(U+{ord(c):04X})")

    return "".join(map(escape, " ".join(text.split())))
