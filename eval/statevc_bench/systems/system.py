"""An experiment is data: systems, and the tables and figures that show them."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

Setting = str | int | float | bool | None
OutputName = Annotated[str, Field(pattern=r"^[\w-]+$")]  # of its files, inside the run's folder


@dataclass(frozen=True)
class SystemInfo:
    """What run.json says of a system."""

    name: str  # in scores.csv and audio/
    family: str  # the method's name
    label: str
    # The method's name with the settings that differ from its defaults: equal for equal systems.
    variant: str
    settings: dict[str, Any] = field(default_factory=dict)
    swept: dict[str, Setting] = field(default_factory=dict)
    anchor: bool = False
    reading: str = ""  # what we had to choose because no code or text settles it
    fit: dict[str, Any] | None = None  # the data that it was fitted on


@dataclass(frozen=True, kw_only=True)
class System(SystemInfo):
    method: Any
    fitted: bool = False  # whether it needs a corpus to be fitted on
    reference_seconds: float | None = None

    @property
    def strength(self) -> float | None:
        """How far a feature method moves the voice; None for other systems."""
        return getattr(self.method, "effective_strength", None)


@dataclass(frozen=True)
class Row:
    system: str
    label: str


@dataclass(frozen=True)
class Part:
    """A block of a table, a panel of a figure, or a curve."""

    title: str
    rows: list[Row]


@dataclass(frozen=True)
class Output:
    name: OutputName
    kind: Literal["table", "panels", "sweep", "tradeoff"]
    caption: str
    parts: list[Part]
    baseline: str = "statevc"  # the variant that differences are taken against
    rank_within_parts: bool = False
    listeners: bool = False  # whether it has the columns N-MOS and S-MOS


@dataclass(frozen=True)
class Experiment:
    name: str
    systems: list[System]
    outputs: list[Output]
    left_out: list[str]  # a sentence for each group of systems that this run can't have
