"""What tables, figures and the page all ask of a run."""

from functools import cache, cached_property

import numpy as np

from statevc.io.errors import UserError
from statevc_bench.results.saved import Results
from statevc_bench.run.sizes import counted
from statevc_bench.scores.metrics import CER, SIM, WER, Metric
from statevc_bench.scores.statistics import ALPHA, MIN_PAIRS, MIN_SPEAKERS, Estimate, Scores, holm
from statevc_bench.systems.system import Output, Row

PAPER_METRICS = [SIM, WER, CER]


class Analysis:
    def __init__(self, results: Results) -> None:
        self.results, self.record, self.systems = results, results.record, results.systems
        self.scores = Scores(results.pairs, results.scores)
        self.estimate = cache(self.scores.estimate)
        self.difference = cache(self.scores.difference)
        self.extra_metrics = [m for m in results.metrics if m not in PAPER_METRICS]
        self.compare_to: str | None = self.record["compare_to"]
        if self.compare_to and self.compare_to not in self.systems:
            raise UserError(f"no system {self.compare_to}; the run has {', '.join(self.systems)}")

    @cached_property
    def failed(self) -> dict[str, int]:
        return {name: int(np.isnan(self.scores.column(name, "sim")).sum()) for name in self.systems}

    def count(self, system: str, column: str) -> int:
        """On how many pairs `column` is above 0."""
        return int((self.scores.column(system, column) > 0).sum())

    @cached_property
    def has_intervals(self) -> bool:
        return any(self.estimate(SIM, name).margin is not None for name in self.systems)

    @property
    def is_full(self) -> bool:
        """Whether the run has every pair of its corpus, and enough of them for intervals."""
        return self.has_intervals and self.record["pairs"]["count"] == self.record["pairs"]["of"]

    def by_variant(self, variant: str) -> str | None:
        """The first system that is this method with these changed settings."""
        return next((name for name, s in self.systems.items() if s.variant == variant), None)

    def baseline(self, output: Output) -> str | None:
        own = [row.system for row in rows_of(output) if not self.systems[row.system].anchor]
        preferred = [name for name in own if self.systems[name].variant == output.baseline]
        return self.compare_to or next(iter(preferred + own), None)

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
            notes.append(
                f"These weights are not the released ones: {', '.join(unreleased)}. "
                "The figures are not comparable with the paper's."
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


def rows_of(output: Output) -> list[Row]:
    """The output's rows, each system once."""
    rows: dict[str, Row] = {}
    for part in output.parts:
        for row in part.rows:
            rows.setdefault(row.system, row)
    return list(rows.values())
