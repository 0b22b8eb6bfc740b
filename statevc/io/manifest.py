"""Reading a table of pairs as editors and spreadsheets save it."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import webencodings

from statevc.io.errors import UserError

SEPARATORS = "\t,;"
HEADER_WITHIN = 50  # rows
MAX_BYTES = 200_000_000


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]
    others: list[tuple[str, str]]  # the remaining cells, each with its heading as typed


def read_text(path: Path) -> str:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB for a text file")
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
    except UnicodeDecodeError:
        raise UserError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    return io.StringIO(text, newline=None).read()


def named_file(cell: str) -> Path:
    """The file that a cell names. macOS writes an é as two code points, and most others as one."""
    spellings = (Path(unicodedata.normalize(form, cell)).expanduser() for form in ("NFC", "NFD"))
    typed = Path(cell).expanduser()
    return typed if cell.isascii() else next(filter(Path.exists, (typed, *spellings)), typed)


def read_manifest(
    path: Path,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    may_be_empty: Sequence[str] = (),
) -> list[Row]:
    """Return the rows below the first line that names all `columns`.

    A row holds those columns, and the `optional` ones that the header has. A cell of
    `columns` must be filled, unless its column is among `may_be_empty`.
    """
    text = read_text(path)
    closest: set[str] = set()
    for separator in SEPARATORS:
        records = _records(path, text, separator)
        for _, (_, cells) in zip(range(HEADER_WITHIN), records, strict=False):
            header = _as_header(cells)
            closest = max(closest, set(header) & set(columns), key=len)
            if len(closest) == len(columns):
                return _rows(
                    path,
                    records,
                    cells,
                    [c for c in columns if c not in may_be_empty],
                    [*may_be_empty, *optional],
                )
    missing = ", ".join(column for column in columns if column not in closest)
    raise UserError(
        f"{path}: no header row with the columns {', '.join(columns)}; missing {missing}"
    )


def _as_header(cells: list[str]) -> list[str]:
    return ["_".join(cell.lstrip("\ufeff").lower().replace("-", " ").split()) for cell in cells]


def _records(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record that isn't empty, with its first line's number."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: {error}; is a quote left open?") from None


def _rows(
    path: Path,
    records: Iterator[tuple[int, list[str]]],
    headings: list[str],
    columns: Sequence[str],
    optional: Sequence[str],
) -> list[Row]:
    header = _as_header(headings)
    wanted = [column for column in (*columns, *optional) if column in header]
    if repeated := [column for column in wanted if header.count(column) > 1]:
        raise UserError(f"{path}: the header has the column {repeated[0]} twice")
    rows = []
    for line, cells in records:
        if _as_header(cells) == header:  # files that were joined end to end
            continue
        if any(cells[len(header) :]):
            raise UserError(
                f"{path}, line {line}: more cells than the header has; "
                "quote a cell that holds the separator"
            )
        named = dict(zip(header, cells, strict=False))
        for column in columns:
            if not named.get(column):
                raise UserError(f"{path}, line {line}: the {column} cell is empty")
        # An open quote swallows the rows after it without any error from the csv module.
        if any("\n" in named[column] for column in columns) or any(
            part.count(separator) >= len(header) - 1
            for cell in cells
            for part in cell.split("\n")[1:]
            for separator in SEPARATORS
        ):
            raise UserError(f"{path}, line {line}: a quote is left open")
        filled = zip(header, headings, cells + [""] * len(header), strict=False)
        others = [(heading, cell) for column, heading, cell in filled if column not in wanted]
        rows.append(Row(line, {column: named.get(column, "") for column in wanted}, others))
    if not rows:
        raise UserError(f"{path}: no rows below the header")
    return rows
