"""An experiment's config, checked: which methods stand in which table or figure."""

from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from statevc.io.settings import settings
from statevc_bench.systems.system import OutputName

_TAKEN = ("scores", "summary", "ratings", "seeds", "sweep")  # by the run's other files


def _free(name: str) -> str:
    if name.lower() in _TAKEN:
        raise ValueError("is the name of another file of the run")
    return name


@settings
class RowSpec:
    method: str
    label: str | None = None
    sweep: dict[str, Any] = field(default_factory=dict)


@settings
class PartSpec:
    rows: Annotated[list[RowSpec], Field(min_length=1)]
    title: str = ""


@settings
class Added:
    """Where the method on the command line goes."""

    title: str | None = None  # None: the method's name
    sweep: dict[str, Any] = field(default_factory=dict)


@settings
class OutputSpec:
    kind: Literal["table", "panels", "tradeoff"]
    caption: str
    parts: list[PartSpec]
    added: Added | None = None
    baseline: str = "statevc"
    rank_within_parts: bool = False
    listeners: bool = False

    @model_validator(mode="after")
    def _can_be_drawn(self) -> "OutputSpec":
        if not (self.parts or self.added):
            raise ValueError("should have parts")
        if self.kind == "panels" and (
            self.added or any(len(p.rows) > 1 or len(p.rows[0].sweep) != 1 for p in self.parts)
        ):
            raise ValueError("each panel should be one row that sweeps one setting")
        return self


@settings
class Layout:
    name: str
    outputs: dict[Annotated[OutputName, AfterValidator(_free)], OutputSpec]
