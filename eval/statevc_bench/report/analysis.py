"""What tables, figures and the page all ask of a run."""

from functools import cache, cached_property
from typing import Any

import numpy as np

from statevc.io.errors import UserError
from statevc.io.wording import counted
from statevc_bench.results.layout import Output
from statevc_bench.results.run import Run
from statevc_bench.scores.metrics import PAPER_METRICS, SIM, Metric
from statevc_bench.scores.opinions import Opinions
from statevc_bench.scores.statistics import (
    ALPHA,
    MIN_PAIRS,
    MIN_SPEAKERS,
    Estimate,
    holm,
)


class Analysis:
    def __init__(self, results: Run) -> None:
        self.results, self.record, self.systems = results, results.record, results.systems
        self.scores = results.estimator
        ratings = results.ratings
        self.opinions = None if ratings is None else Opinions(ratings)
        self.estimate = cache(self.scores.estimate)
        self.difference = cache(self.scores.difference)
        self.extra_metrics = [m for m in results.metrics if m not in PAPER_METRICS]
        self.compare_to: str | None = self.record["compare_to"]
        if self.compare_to and self.compare_to not in self.systems:
            raise UserError(f"no system {self.compare_to}; the run has {', '.join(self.systems)}")

    @cached_property
    def failed(self) -> dict[str, int]:
        return {name: self.scores.failed(name) for name in self.systems}

    @cached_property
    def has_intervals(self) -> bool:
        return any(self.estimate(SIM, name).margin is not None for name in self.systems)

    @property
    def is_full(self) -> bool:
        """Whether the run has every pair of its corpus, and enough of them for intervals."""
        return self.has_intervals and self.record["pairs"]["count"] == self.record["pairs"]["of"]

    def find(self, builtin: str, changes: dict[str, Any]) -> str | None:
        """The first system that is this method with these changed settings."""
        return next((name for name, s in self.systems.items() if s.is_(builtin, changes)), None)

    def baseline(self, output: Output) -> str | None:
        own = [row.system for row in output.rows if not self.systems[row.system].anchor]
        named = [name for name in own if name == output.baseline]
        statevc = [name for name in own if self.systems[name].is_("StateVC")]
        return self.compare_to or next(iter(named + statevc + own), None)

    def ranking(self, metric: Metric, names: list[str]) -> tuple[set[str], set[str]]:
        """Return the best systems and, on a full run, those that can't be told from them."""
        values: dict[str, Estimate] = {
            name: self.estimate(metric, name)
            for name in names
            if not (self.systems[name].anchor or self.failed[name])
        }
        sign = 1 if metric.higher_is_better else -1
        scored = {name: sign * e.value for name, e in values.items() if not np.isnan(e.value)}
        if len(scored) < 2:
            return set(), set()
        best = [name for name in scored if max(scored.values()) - scored[name] < 1e-9]
        others = [name for name in scored if name not in best] if self.is_full else []
        adjusted = holm([self.difference(metric, name, best[0]).p for name in others])
        return set(best), {name for name, p in zip(others, adjusted, strict=True) if p >= ALPHA}

    @cached_property
    def setting(self) -> str:
        """One line that says what was run. Every table and figure carries it."""
        pairs = self.record["pairs"]
        count = f"first {pairs['count']:,} of {pairs['of']:,} pairs"
        if pairs["count"] == pairs["of"]:
            count = "all " * (pairs["of"] > 1) + counted(pairs["of"], "pair")
        seed = f", seed {pairs['seed']}" if pairs["seed"] else ""
        return f"{self.record['stack'].capitalize()} stack; {self.record['corpus']}, {count}{seed}"

    @cached_property
    def caveats(self) -> list[str]:
        """Why these figures can't be set beside the paper's."""
        notes = []
        if unreleased := self.results.unreleased:
            hit = [
                s.label
                for s in self.systems.values()
                if not self.results.has_released_weights(s.name)
            ]
            which = (
                "The figures"
                if len(hit) == len(self.systems)
                else f"The figures of {', '.join(hit)}"
            )
            notes.append(
                f"These weights are not the released ones: {', '.join(unreleased)}."
                + (f" {which} are not comparable with the paper's." if hit else "")
            )
        if self.record["stack"] != "paper":
            notes.append("The figures of this stack are not comparable with the paper's.")
        if (decoding := self.record["judges"]["wer"]["decoding"]) != "greedy":
            notes.append(f"Whisper ran with judge.decoding={decoding}, not the protocol's greedy.")
        return notes

    @cached_property
    def interval_note(self) -> str:
        if not self.scores.labelled:
            return "No intervals: they need to know each recording's speaker."
        if not self.has_intervals:
            return (
                f"No intervals: they need at least {MIN_PAIRS} pairs and {MIN_SPEAKERS} speakers."
            )
        partial = "" if self.is_full else " On part of the pairs it errs on the wide side."
        return f"± is a 95% interval, from a jackknife over speakers.{partial}"
