"""What tables, figures and the page all ask of a run."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from statevc.io.errors import UserError
from statevc_bench.report import departures
from statevc_bench.report.comparisons import Comparisons, Verdict
from statevc_bench.results.layout import Output, Part, Row
from statevc_bench.results.run import Run, score_warnings
from statevc_bench.scores.metrics import PAPER_METRICS, Metric
from statevc_bench.scores.opinions import MOS_METRICS, Opinions
from statevc_bench.scores.statistics import MIN_PAIRS, MIN_SPEAKERS, Estimate


@dataclass(frozen=True)
class Ranking:
    """Rivals on one metric, each list from better to worse. All are empty if there is no race."""

    best: list[str] = field(default_factory=list)  # several only if their figures are equal
    ties: list[str] = field(default_factory=list)  # behind, but perhaps by chance
    beaten: list[str] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)  # behind, with too little data for a test


class Analysis:
    def __init__(self, results: Run, outputs: Sequence[Output] | None = None) -> None:
        """`outputs` take the place of the run's own."""
        self.results, self.record, self.systems = results, results.record, results.systems
        self.outputs = list(outputs or results.outputs)
        self.scores = results.estimator
        ratings = results.ratings
        self.opinions = None if ratings is None else Opinions(ratings)
        self.metrics = {metric.name: metric for metric in (*results.metrics, *MOS_METRICS)}
        self.sim, self.wer, self.cer = (self.metrics[metric.name] for metric in PAPER_METRICS)
        self.main_metrics = [m for m in results.metrics if m in (self.sim, self.wer, self.cer)]
        self.error_rate = self.main_metrics[1]  # WER, or CER for languages without spaces
        self.extra_metrics = [m for m in results.metrics if m not in self.main_metrics]
        self.compare_to: str | None = self.record["compare_to"]
        if self.compare_to and self.compare_to not in self.systems:
            raise UserError(f"no system {self.compare_to}; the run has {', '.join(self.systems)}")
        self._figure = cache(self._compute)
        self._comparisons: dict[str, Comparisons] = {}

    def estimate(self, metric: Metric, system: str) -> Estimate:
        return self._figure(replace(metric, label="", digits=0), system)

    def difference(self, metric: Metric, system: str, other: str) -> Estimate:
        """`system` minus `other`."""
        gap = self._figure(replace(metric, label="", digits=0), *sorted([system, other]))
        return gap if system <= other else replace(gap, value=-gap.value)

    def _compute(self, metric: Metric, *systems: str) -> Estimate:
        source = self.opinions if is_rated(metric) else self.scores
        if source is None:
            return Estimate(np.nan, 0)
        return (source.estimate if len(systems) == 1 else source.difference)(metric, *systems)

    @cached_property
    def failed(self) -> dict[str, int]:
        return {name: self.scores.failed(name) for name in self.systems}

    @cached_property
    def has_intervals(self) -> bool:
        return any(self.estimate(self.sim, name).margin is not None for name in self.systems)

    @property
    def is_full(self) -> bool:
        """Whether the run has every pair of its corpus, and enough of them for intervals."""
        return self.has_intervals and self.record["pairs"]["count"] == self.record["pairs"]["of"]

    def has_ratings(self, output: Output) -> bool:
        return any(self.estimate(m, row.system).count for row in output.rows for m in MOS_METRICS)

    def find(self, builtin: str, changes: dict[str, Any]) -> str | None:
        """The first system that is this method with these changed settings."""
        return next((name for name, s in self.systems.items() if s.is_(builtin, changes)), None)

    def name(self, system: str) -> str:
        """What the whole report calls a system: its first label, unless another has that too."""
        return self._names[system]

    @cached_property
    def _names(self) -> dict[str, str]:
        rows = [row for output in (*self.outputs, *self.results.outputs) for row in output.rows]
        own = {name: system.label for name, system in self.systems.items()}
        names = own | {row.system: row.label for row in reversed(rows)}
        for other in (own, {name: f"{label} ({name})" for name, label in own.items()}):
            uses = Counter(names.values())
            names = {name: text if uses[text] == 1 else other[name] for name, text in names.items()}
        return names

    def baseline(self, output: Output) -> str | None:
        own = [row.system for row in output.rows if not self.systems[row.system].anchor]
        named = [output.baseline] if output.baseline in self.systems else []
        statevc = [name for name in own if self.systems[name].is_("StateVC")]
        return self.compare_to or next(iter(named + statevc + own), None)

    def races(self, output: Output) -> list[Part[Row]]:
        """The groups of rows within which one is best. Along a curve, λ = 0 would always win."""
        if self.curves(output):
            return []
        return output.parts if output.rank_within_parts else [Part(output.rows)]

    def rivals(self, rows: Sequence[Row]) -> list[str]:
        names = dict.fromkeys(row.system for row in rows)
        return [name for name in names if not (self.systems[name].anchor or self.failed[name])]

    def curves(self, output: Output) -> list[Part[Row]]:
        """In a figure: the groups of rows in which one method sweeps the same settings."""

        def sweep_of(row: Row) -> tuple[str, list[str]]:
            system = self.systems[row.system]
            return system.label.partition(" (")[0], list(system.swept)

        found = []
        for part in output.parts if output.kind != "table" else ():
            for (method, settings), group in itertools.groupby(part.rows, sweep_of):
                if len(rows := list(group)) > 1 and settings:
                    found.append(Part(rows, (rows == part.rows and part.title) or method))
        return found

    def comparisons(self, output: Output) -> Comparisons:
        if output.name not in self._comparisons:
            baseline = self.baseline(output)
            others = [(row.system, baseline) for row in output.rows if baseline]
            others += [(part.rows[0].system, part.rows[-1].system) for part in self.curves(output)]
            rivals = [self.rivals(race.rows) for race in self.races(output)]
            full_set = None if self.is_full else self.record["pairs"]["of"]
            self._comparisons[output.name] = Comparisons(self.difference, rivals, others, full_set)
        return self._comparisons[output.name]

    def ranking(self, output: Output, metric: Metric, rows: Sequence[Row]) -> Ranking:
        sign = -1 if metric.higher_is_better else 1
        costs = {name: sign * self.estimate(metric, name).value for name in self.rivals(rows)}
        order = sorted((name for name in costs if not np.isnan(costs[name])), key=costs.__getitem__)
        if len(order) < 2:
            return Ranking()
        ranking = Ranking([name for name in order if costs[name] - costs[order[0]] < 1e-9])
        for name in order[len(ranking.best) :]:
            gap = self.comparisons(output).of(metric, name, order[0])
            if not gap.is_tested:
                ranking.untested.append(name)
            else:
                (ranking.beaten if gap.verdict == Verdict.WORSE else ranking.ties).append(name)
        return ranking

    def twins(self, rows: Sequence[Row]) -> list[list[str]]:
        """Groups of these systems whose audio is the same on every pair, sample for sample."""
        groups = defaultdict(list)
        for name in dict.fromkeys(row.system for row in rows):
            if any(hashes := self._audio[name]):
                groups[hashes].append(name)
        return [names for names in groups.values() if len(names) > 1]

    @cached_property
    def _audio(self) -> dict[Any, tuple[str, ...]]:
        by_system = self.results.scores.groupby("system")["audio"]
        return {name: tuple(hashes.tolist()) for name, hashes in by_system}

    @cached_property
    def setting(self) -> str:
        """One line that says what was run. Every table and figure carries it."""
        seed = self.record["pairs"]["seed"]
        parts = [self.record["corpus"], self.share, f"seed {seed}" if seed else ""]
        parts = [part for part in (*parts, departures.short(self.record)) if part]
        return f"{self.record['stack'].capitalize()} stack; {', '.join(parts)}"

    @property
    def share(self) -> str:
        """Which of the corpus's pairs the run has."""
        pairs = self.record["pairs"]
        count, total = int(pairs["count"]), int(pairs["of"])
        if count == total:
            return f"all {total:,} pairs" if total > 1 else "1 pair"
        if pairs.get("set") == "quick":
            return f"{count:,} of {total:,} pairs, from the balanced quick set"
        return f"first {count:,} of {total:,} pairs"

    @cached_property
    def warning(self) -> str:
        """Of weights that aren't the released ones. No layout can turn it off."""
        if not (unreleased := self.results.unreleased):
            return ""
        hit = [self.name(s) for s in self.systems if not self.results.has_released_weights(s)]
        whose = "" if len(hit) == len(self.systems) else f" of {', '.join(hit)}"
        so = f" The figures{whose} are not comparable with the paper's." if hit else ""
        return f"These weights are not the released ones: {', '.join(unreleased)}.{so}"

    @cached_property
    def caveats(self) -> list[str]:
        """Why these figures can't be set beside the paper's."""
        notes = [self.warning] if self.warning else []
        if self.record["stack"] != "paper":
            notes.append("The figures of this stack are not comparable with the paper's.")
        # Older runs have no `scoring`, which says this too.
        decoding = self.record["judges"]["wer"].get("decoding", "greedy")
        if decoding != "greedy" and not self.record.get("scoring"):
            notes.append(f"Whisper ran with judge.decoding={decoding}, not the protocol's greedy.")
        vocoded_in = set(self.results.scores["precision"])
        if "bf16" in self.record.get("precision", []) or "fp16" in vocoded_in:
            notes.append("Computed in 16 bits (precision=fast), which may move WER a little.")
        return notes + departures.departures(self.record) + score_warnings([self.results])

    @cached_property
    def interval_note(self) -> str:
        if not self.scores.labelled:
            return "No intervals: they need to know each recording's speaker."
        if not self.has_intervals:
            return (
                f"No intervals: they need at least {MIN_PAIRS} pairs and {MIN_SPEAKERS} speakers."
            )
        return "± is a 95% confidence interval, from leaving out one speaker at a time."


def is_rated(metric: Metric) -> bool:
    """Whether it comes from listeners, and not from a judge."""
    return any(metric.name == own.name for own in MOS_METRICS)
