"""CSV and TSV files in which users' text stays text, and reads back unchanged."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

# A spreadsheet runs a cell that starts with one of these as a formula. An apostrophe stops it.
_FORMULA = r"'*[=+\-@\t\r]"


def _separator(path: Path) -> str:
    return "\t" if path.suffix == ".tsv" else ","


def write_table(frame: pd.DataFrame, path: Path) -> None:
    frame = frame.copy()
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        text = frame[column].fillna("").astype(str)
        frame[column] = text.mask(text.str.match(_FORMULA), "'" + text)
    frame.to_csv(
        path,
        sep=_separator(path),
        index=False,
        float_format="%.10g",
        lineterminator="\n",
        errors="surrogateescape",
    )


def is_text(column: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(column, pattern) for pattern in patterns)


def read_table(path: Path, text_columns: tuple[str, ...]) -> pd.DataFrame:
    """Read columns that match a pattern of `text_columns` as text, the rest as numbers."""
    columns = pd.read_csv(path, sep=_separator(path), nrows=0).columns
    text = [column for column in columns if is_text(column, text_columns)]
    frame = pd.read_csv(
        path,
        sep=_separator(path),
        dtype={column: str if column in text else float for column in columns},
        keep_default_na=False,
        na_values={column: [""] for column in columns if column not in text},
    )
    for column in text:
        if any(value.startswith("'") for value in frame[column].unique()):
            frame[column] = frame[column].map(unguard)
    return frame


def unguard(cell: str) -> str:
    """Undo `write_table`'s protection of one cell."""
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA, cell) else cell
