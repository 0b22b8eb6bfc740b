"""Which systems stand in which table or figure. Configs and run.json both hold this."""

from dataclasses import field
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import Field

from statevc.io.settings import settings

AnyRow = TypeVar("AnyRow")  # a config's row names a method, which a sweep makes many systems


@settings
class Row:
    system: str
    label: str


@settings
class Part(Generic[AnyRow]):
    """A block of a table, a panel of a figure, or a curve."""

    rows: Annotated[list[AnyRow], Field(min_length=1)]
    title: str = ""


@settings
class Output:
    name: Annotated[str, Field(pattern=r"^[\w-]+$")]  # of its files, inside the run's folder
    kind: Literal["table", "panels", "sweep", "tradeoff"]
    caption: str
    parts: list[Part[Row]] = field(default_factory=list)
    baseline: str = ""  # the system that differences are taken against; by default StateVC
    rank_within_parts: bool = False
    listeners: bool = False  # whether it has the columns N-MOS and S-MOS

    @property
    def rows(self) -> list[Row]:
        """Each system once."""
        rows: dict[str, Row] = {}
        for part in self.parts:
            for row in part.rows:
                rows.setdefault(row.system, row)
        return list(rows.values())
