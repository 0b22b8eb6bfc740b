"""Everything that a run is asked to do, as typed objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from statevc.backbones.base import Backbone
from statevc.compute.runtime import Runtime
from statevc_bench.corpora.base import Corpus
from statevc_bench.corpora.conditions import LEVELS, Condition
from statevc_bench.corpora.pairs import Pair, quick_set
from statevc_bench.results.layout import Output
from statevc_bench.run.launch.base import Launcher
from statevc_bench.scores.measures import Measure
from statevc_bench.scores.metrics import Metric
from statevc_bench.scores.scoring import Scoring
from statevc_bench.systems.own import OwnCode, code_of
from statevc_bench.systems.sessions import UserClass
from statevc_bench.systems.system import System


@dataclass(frozen=True)
class Setup:
    experiment: str
    systems: list[System]
    outputs: list[Output]
    left_out: list[str]  # a sentence for each group of systems that this run can't have
    corpus: Corpus
    conditions: dict[str, Condition]  # by folder, if there are several; see `by_condition`
    stack: str
    backbone: Backbone
    measures: list[Measure]
    scoring: Scoring
    checks_language: bool
    launcher: Launcher
    runtime: Runtime
    seeds: list[int]
    pair_set: Literal["all", "quick"]
    limit: int | None
    keep: int | None  # None: all
    compare_to: str | None
    dry_run: bool
    download_only: bool
    speed: bool
    cache_dir: Path
    output_dir: Path
    overrides: list[str]
    config_dir: Path | None
    resolved: dict[str, Any]  # for run.json

    @property
    def metrics(self) -> list[Metric]:
        return [metric for measure in self.measures for metric in measure.metrics]

    @property
    def own_code(self) -> list[OwnCode]:
        """The users' classes, objects and commands: the systems' first, then the judges'."""
        found = [code_of(system.method) for system in self.systems]
        found += [m.judge for m in self.measures if isinstance(m.judge, UserClass) and self.systems]
        return list(dict.fromkeys(filter(None, found)))

    @property
    def condition(self) -> Condition:
        """The one condition of a setup that `by_condition` gave, or that had no list of levels."""
        (only,) = self.conditions.values()
        return only

    def by_condition(self) -> dict[str, "Setup"]:
        """A setup for each condition, as if its command had asked for that one alone."""
        if len(self.conditions) == 1:
            return {"": self}
        others = [own for own in self.overrides if not own.lstrip("+").startswith("condition.")]
        setups = {}
        for name, condition in self.conditions.items():
            levels = {key: getattr(condition, key) for key in LEVELS}
            typed = [f"condition.{key}={value}" for key, value in condition.levels.items()]
            if condition.is_noisy:
                typed += [own for own in self.overrides if "condition.noise=" in own]
            setups[name] = replace(
                self,
                conditions={name: condition},
                overrides=others + typed,
                resolved=self.resolved | {"condition": self.resolved["condition"] | levels},
            )
        return setups

    def chosen(self, every_pair: Sequence[Pair], seed: int) -> list[Pair]:
        """The run's share of the corpus's pairs."""
        pairs = quick_set(every_pair, seed) if self.pair_set == "quick" else every_pair
        return list(pairs[: self.limit])

    def check_machine(self) -> None:
        """Raise a UserError if the run can't be launched here, before anything is downloaded."""
        if self.download_only:  # perhaps on a login node
            return
        if not self.dry_run:
            self.launcher.check()
        if self.runtime.requested_device == "cuda":
            self.runtime.device  # noqa: B018  # raises without a GPU
