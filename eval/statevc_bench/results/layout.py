"""Which systems stand in which table or figure, and how it looks. run.json holds this."""

from collections.abc import Collection, Iterable
from dataclasses import field
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import Field

from statevc.io.settings import Whole, settings
from statevc.io.wording import check_known, unknown

AnyRow = TypeVar("AnyRow")  # a layout's row names a method, which a sweep makes many systems
OTHER_COLUMNS = ("n_mos", "s_mos", "rtf", "memory_gb")  # than the judges'; a run may lack values


@settings
class Row:
    system: str
    label: str
    latex: str = ""  # here and below: takes the text's place in .tex files, and is not escaped


@settings
class Part(Generic[AnyRow]):
    """A block of a table, a panel of a figure, or a curve."""

    rows: Annotated[list[AnyRow], Field(min_length=1)]
    title: str = ""
    latex: str = ""


@settings
class Column:
    name: str  # as in summary.csv
    label: str = ""
    latex: str = ""
    digits: Annotated[Whole, Field(le=8)] | None = None


@settings
class Output:
    name: Annotated[str, Field(pattern=r"^[\w-]+$", max_length=100)]  # of its files
    kind: Literal["table", "panels", "sweep", "tradeoff"] = "table"
    caption: str = "Results"
    parts: list[Part[Row]] = field(default_factory=list)
    baseline: str = ""  # the system that differences are taken against; by default StateVC
    rank_within_parts: bool = False
    listeners: bool = False  # whether it has the columns N-MOS and S-MOS
    columns: list[Column] = field(default_factory=list)  # none: SIM, WER and CER
    latex_caption: str = ""
    ref: Annotated[str, Field(pattern=r"^[A-Za-z0-9:._+/-]*$")] = ""  # the float's \label
    width: Literal["auto", "column", "full"] = "auto"
    intervals: bool = True
    notes: bool = True
    cite: bool = True
    absent: list[str] = field(default_factory=list)  # listed methods that the run left out

    @property
    def rows(self) -> list[Row]:
        """Each system once."""
        rows: dict[str, Row] = {}
        for part in self.parts:
            for row in part.rows:
                rows.setdefault(row.system, row)
        return list(rows.values())


def check_baselines(outputs: Iterable[Output], systems: Collection[str]) -> None:
    """Refuse a baseline that the run lacks, unless it may be among the rows left out."""
    for output in outputs:
        name = output.baseline
        if name and name not in systems and not name.startswith(tuple(output.absent)):
            raise unknown(f"{output.name}.baseline: the run has no system {name}", name, systems)


def check_columns(outputs: Iterable[Output], metrics: Iterable[str]) -> None:
    """Refuse a column that a run with these metrics doesn't have."""
    valid = [*metrics, *OTHER_COLUMNS]
    for output in outputs:
        names = (column.name for column in output.columns)
        check_known(f"{output.name}.columns: the run has no column", names, valid)
