"""Floats for a two-column paper. Tables need the package booktabs, and figures graphicx."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from statevc_bench.report.table import TIE, Cell, Table
from statevc_bench.results.layout import Output

COLUMN, FULL = 227, 483  # points: 80 and 170 mm
MAX_LINES = 46  # of one float, so that it fits a page with its caption and notes
NOTES = r"\statevcnotes"
_ABOUT_NOTES = [
    rf"% To drop the notes, put \newcommand{{{NOTES}}}[1]{{}} in your preamble.",
    rf"\providecommand{{{NOTES}}}[1]{{#1}}",
]
_ESCAPES = {
    **{c: f"\\{c}" for c in "&%$#_{}"},
    **{c: f"{{{c}}}" for c in "[]*"},  # which the line break before them would take as its own
    **{c: f"${c}$" for c in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': "''",
    "’": "'",
    "…": r"\ldots{}",
    "−": "$-$",
    "–": "--",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "×": r"$\times$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "→": r"$\rightarrow$",
    "λ": r"$\lambda$",
    "Δ": r"$\Delta$",
    TIE: r"$\dagger$",
}
# In ems of Computer Modern, which is wider than Times. Other letters and digits have 0.53.
_EMS = {
    **dict.fromkeys(" iljfItr.,:;'()[]!", 0.35),
    **dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZmw+−±=<>%&Δ", 0.78),
    **dict.fromkeys("MW→", 1.0),
}
_SMALL_TYPE = 1.07  # small sizes are cut wider


def escape(text: str) -> str:
    def one(c: str) -> str:
        # pdfLaTeX sets ASCII letters with the common accents, and stops at most other characters.
        known = c < "\u0100" and unicodedata.normalize("NFD", c)[0].isascii()
        return _ESCAPES.get(c, c if known or c in "ßøØæÆ" else f"(U+{ord(c):04X})")

    return "".join(map(one, " ".join(text.split()))).replace(r"K\_max", r"$K_{\max}$")


def _ems(text: str) -> float:
    return _SMALL_TYPE * sum(
        _EMS.get(c, 0.53 if c < "\u0100" or c in _ESCAPES else 5) for c in text
    )


def _wrap(text: str, ems: float) -> list[str]:
    """Break into lines of this width, after spaces and hyphens."""
    lines = [""]
    for piece in re.findall(r".+?(?:-(?=\w{3})| (?![↑↓])|$)", " ".join(text.split())):
        if lines[-1] and _ems(lines[-1] + piece.rstrip()) > ems:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


@dataclass(frozen=True)
class _Fit:
    """One way to set a table. `_FITS` has them from the roomiest to the tightest."""

    size: str
    points: int
    gap: int  # points on each side of a column
    text_ems: float | None = None  # where text wraps, and with it the headings
    stacked: bool = False  # margins go below their figures

    def text(self, cell: Cell) -> list[str]:
        wraps = self.text_ems and not cell.latex
        return _wrap(cell.text, self.text_ems or 0) if wraps else [cell.text]

    def head(self, table: Table, i: int) -> list[str]:
        text = table.header[i]
        wraps = self.text_ems and text not in table.latex
        return _wrap(text, self._body(table, i) / self.points) if wraps else [text]

    def widths(self, table: Table) -> list[float]:
        """An estimate for each column, in points."""
        return [
            max(self._body(table, i), *(self.points * _ems(own) for own in self.head(table, i)))
            + 2 * self.gap
            for i in range(len(table.header))
        ]

    def _body(self, table: Table, i: int) -> float:
        cells = [line[i] for line in table.lines]
        if i < table.text_columns:
            return self.points * max(
                max(map(_ems, self.text(c))) + 2.4 * bool(c.cite) + 0.6 * len(c.mark) for c in cells
            )
        value = self.points * max(_ems(c.text) * (1.15 if c.bold else 1) for c in cells)
        margin = 7.6 * max(_ems(f" ±{c.margin}") if c.margin else 0 for c in cells)
        mark = 4.5 * max(len(c.mark) for c in cells)
        return max(value + mark, margin) if self.stacked else value + margin + mark

    def height(self, table: Table, row: list[Cell] | str) -> int:
        if isinstance(row, str):
            return 2
        stacks = self.stacked and any(cell.margin for cell in row)
        return max(1 + stacks, *(len(self.text(cell)) for cell in row[: table.text_columns]))


_FITS = (
    _Fit("small", 9, 5),
    _Fit("footnotesize", 8, 3),
    _Fit("footnotesize", 8, 3, text_ems=24),
    _Fit("footnotesize", 8, 3, text_ems=11),
    _Fit("footnotesize", 8, 3, text_ems=11, stacked=True),
)


def _choose(table: Table, width: str) -> tuple[_Fit, int]:
    """The roomiest fit, and the width that it needs. A column comes before the full width."""
    tried = {
        "column": [(fit, COLUMN) for fit in _FITS],
        "full": [(fit, FULL) for fit in _FITS],
        "auto": [*((fit, COLUMN) for fit in _FITS[:3]), *((fit, FULL) for fit in _FITS)],
    }[width]
    fitting = (own for own in tried if sum(own[0].widths(table)) - 2 * own[0].gap <= own[1])
    return next(fitting, tried[-1])


def _stack(lines: Sequence[str], place: str, side: str) -> str:
    if len(lines) == 1:
        return lines[0]
    inside = r"\\".join(lines)
    return rf"\begin{{tabular}}[{place}]{{@{{}}{side}@{{}}}}{inside}\end{{tabular}}"


def _tabular(table: Table, fit: _Fit) -> list[str]:
    """A column with margins or marks is two, so that its figures line up."""
    texts = table.text_columns
    figures = range(texts, len(table.header))
    double = {i for i in figures if any(line[i].margin or line[i].mark for line in table.lines)}

    def mark(cell: Cell) -> str:
        raised = rf"\textsuperscript{{{escape(cell.mark)}}}" if cell.mark else ""
        return f"{NOTES}{{{raised}}}" if cell.mark.isalpha() else raised

    def text(cell: Cell) -> str:
        lines = [cell.latex] if cell.latex else [*map(escape, fit.text(cell))]
        lines[-1] += mark(cell) + (rf"~\cite{{{cell.cite}}}" if cell.cite else "")
        return _stack(lines, "t", "l")

    def figure(cell: Cell, i: int) -> str:
        value = rf"\textbf{{{escape(cell.text)}}}" if cell.bold else escape(cell.text)
        margin = rf"{{\scriptsize\,$\pm${cell.margin}}}" if cell.margin else ""
        if fit.stacked and margin:
            return f"{_stack([value, margin], 't', 'r')} & {mark(cell)}"
        return f"{value} & {margin}{mark(cell)}" if i in double else value

    def head(i: int) -> str:
        lines = [table.latex.get(own) or escape(own) for own in fit.head(table, i)]
        if i not in double:
            return _stack(lines, "b", "l" if i < texts else "r")
        return rf"\multicolumn{{2}}{{c}}{{{_stack(lines, 'b', 'c')}}}"

    columns = "l" * texts + "".join("r@{}l" if i in double else "r" for i in figures)
    body: list[str] = []
    for row in table.rows:
        if isinstance(row, str):
            title = _stack([table.latex[row]] if row in table.latex else _title(row), "t", "l")
            span = rf"\multicolumn{{{len(table.header) + len(double)}}}{{@{{}}l}}"
            body += [r"\midrule", rf"{span}{{\itshape {title}}} \\"]
        else:
            cells = [*map(text, row[:texts]), *map(figure, row[texts:], figures)]
            if not body:
                body.append(r"\midrule")
            body.append(" & ".join(cells) + r" \\")
    return [
        rf"\sbox0{{\begin{{tabular}}{{@{{}}{columns}}}",
        r"\toprule",
        " & ".join(map(head, range(len(table.header)))) + r" \\",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        # Widths are estimates, and a class may have larger type or narrower columns.
        r"\ifdim\wd0>\linewidth \resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\par\smallskip",
    ]


def _title(text: str) -> list[str]:
    return [*map(escape, _wrap(text, COLUMN / 9))]


def _pages(table: Table, fit: _Fit, room: int) -> Iterator[list[Table]]:
    """Nearly always one page with the whole table. A larger one is cut by columns and rows."""
    page: list[Table] = []
    used = 0
    for part in table.split(fit.widths(table), room + 2 * fit.gap):
        piece = None
        for row in part.rows:
            used += fit.height(part, row) + (3 if piece is None else 0)
            if used > MAX_LINES and not (piece and isinstance(piece.rows[-1], str)):
                yield page
                page, piece, used = [], None, fit.height(part, row) + 3
            if piece is None:
                page.append(piece := replace(part, rows=[]))
            piece.rows.append(row)
    yield page


def _caption(title: str, own: str) -> str:
    return own or escape(re.sub(r"^(Table|Figure) \d+: ", "", title))  # LaTeX numbers it


def _below(notes: Sequence[str], warning: str, output: Output) -> list[str]:
    """The notes can be dropped. A warning of weights that aren't the released ones can't."""
    lines = [rf"\textbf{{{escape(warning)}}}\par"] if warning else []
    if output.notes and (own := [escape(note) for note in notes if note != warning]):
        lines += [f"{NOTES}{{%", *own, r"\par}"]
    return [r"\raggedright\footnotesize", *lines] if lines else []


def _label(text: str) -> str:
    return rf"\label{{{re.sub('[^A-Za-z0-9:._+/-]', lambda m: f'{ord(m[0]):x}', text)}}}"


def _for_print(table: Table, output: Output) -> Table:
    """Without empty columns, and without the letters of notes that aren't there."""
    table = table.without_empty_columns()
    for line in table.lines if not output.notes else ():
        line[:] = (replace(cell, mark="") if cell.mark.isalpha() else cell for cell in line)
    return table


def table_float(table: Table, output: Output, label: str, warning: str) -> str:
    table = _for_print(table, output)
    fit, room = _choose(table, output.width)
    kind, caption = "table*" if room == FULL else "table", table.latex.get(table.title, "")
    lines, pages = [*_ABOUT_NOTES], [*_pages(table, fit, room)]
    for page in pages:
        lines.append(rf"\begin{{{kind}}}[tp]")
        if page is pages[0]:
            lines.append(rf"\caption{{{_caption(table.title, caption)}}}{_label(label)}")
        else:
            lines.append(r"\addtocounter{table}{-1}\caption{(continued)}")
        lines.append(rf"\centering\{fit.size}\setlength{{\tabcolsep}}{{{fit.gap}pt}}\smallskip")
        lines += [line for piece in page for line in _tabular(piece, fit)]
        lines += _below(table.notes if page is pages[-1] else [], warning, output)
        lines.append(rf"\end{{{kind}}}")
    return "\n".join([*lines, ""])


def figure_float(
    file: str, title: str, caption: str, notes: Sequence[str], output: Output, label: str
) -> str:
    """`caption` is the author's own LaTeX, if any. A warning is in the picture itself."""
    kind = "figure*" if output.width == "full" else "figure"
    return "\n".join(
        [
            *_ABOUT_NOTES,
            rf"\begin{{{kind}}}[tp]",
            r"\centering",
            rf"\includegraphics[width=\linewidth]{{{file}}}",
            rf"\caption{{{_caption(title, caption)}}}{_label(label)}",
            *_below(notes, "", output),
            rf"\end{{{kind}}}",
            "",
        ]
    )
