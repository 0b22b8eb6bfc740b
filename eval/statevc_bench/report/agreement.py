"""Does the ranking hold? Each difference between two systems, under every judge of one kind."""

import itertools
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from statevc.io.wording import counted
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.columns import as_shown
from statevc_bench.report.comparisons import MAX_HOLM, Difference, Verdict
from statevc_bench.report.table import Cell, Table
from statevc_bench.report.terms import listed
from statevc_bench.results.layout import Output
from statevc_bench.scores.metrics import Metric

TITLE = "Does the ranking hold?"
_KINDS = {"sim": "speaker similarity", "wer": "word errors", "quality": "predicted quality"}
FLIPS, SOME, HOLDS, NONE = "flips", "some judges", "holds", "too close"
OTHER_ORDER, SAME_ORDER = "order differs", "same order"
_MEANINGS = {  # in the order of a table's rows
    FLIPS: "real under two judges, in opposite directions",
    SOME: "real under some judges, and may be chance under the others",
    HOLDS: "real under every judge, in the same direction",
    NONE: "may be chance under every judge",
    OTHER_ORDER: "the judges prefer different systems, but there is too little data for a test",
    SAME_ORDER: "no two judges prefer different systems, but there is too little data for a test",
}
MAX_NAMED = 3  # flips in the sentences


@dataclass(frozen=True)
class _Contest:
    """`system` minus `other` under each judge. The first judge doesn't prefer `other`."""

    system: str
    other: str
    gaps: list[Difference]

    @property
    def verdict(self) -> str:
        if not all(gap.is_tested for gap in self.gaps):
            leads = [*map(_lead, self.gaps)]
            return OTHER_ORDER if min(leads) < 0 < max(leads) else SAME_ORDER
        real = [gap.verdict for gap in self.gaps if gap.is_real]
        if len(set(real)) > 1:
            return FLIPS
        if len(real) == len(self.gaps):
            return HOLDS
        return SOME if real else NONE


def _lead(gap: Difference) -> float:
    return gap.estimate.value if gap.metric.higher_is_better else -gap.estimate.value


def _kind(metric: Metric) -> str | None:
    if metric.name in ("sim", "simo", "sim_xvector", "sim_ge2e"):
        return "sim"
    if metric.name in ("utmos", "dnsmos", "predicted_mos"):
        return "quality"
    return "wer" if metric.columns[0].startswith("word_errors") else None


def _panel(analysis: Analysis, output: Output, kind: str) -> list[Metric]:
    """A metric for each judge of this kind. One that was asked for twice counts once."""
    by_judge: dict[str, Metric] = {}
    for metric in analysis.results.metrics:
        if _kind(metric) == kind:
            judge = str(analysis.record["judges"].get(metric.name, metric.name))
            by_judge.setdefault(judge, as_shown(metric, output))
    return [*by_judge.values()]


def _contests(analysis: Analysis, output: Output, kind: str) -> list[_Contest]:
    """Every two rivals; or, in a table of very many, each against the baseline."""
    if len(metrics := _panel(analysis, output, kind)) < 2:
        return []
    groups = [analysis.rivals(race.rows) for race in analysis.races(output)]
    pairs = dict.fromkeys(pair for own in groups for pair in itertools.combinations(own, 2))
    baseline, comparisons, found = analysis.baseline(output), analysis.comparisons(output), []
    for system, other in (pair for pair in pairs if len(pairs) <= MAX_HOLM or baseline in pair):
        if _lead(comparisons.of(metrics[0], system, other)) < 0:
            system, other = other, system
        found.append(_Contest(system, other, [comparisons.of(m, system, other) for m in metrics]))
    return sorted(found, key=lambda contest: [*_MEANINGS].index(contest.verdict))


def agreement(analysis: Analysis, output: Output) -> tuple[dict[str, Table], list[str]]:
    """For each kind that has several judges: a table, by a name for its files, and sentences."""
    tables, sentences = {}, []
    for kind in _KINDS:
        if contests := _contests(analysis, output, kind):
            tables[f"{kind}_agreement"] = _table(analysis, kind, contests)
            sentences.append(_sentences(analysis, kind, contests))
    return tables, sentences


def _table(analysis: Analysis, kind: str, contests: list[_Contest]) -> Table:
    labels = [gap.metric.label for gap in contests[0].gaps]
    header = [f"Ahead on {labels[0]}", "Behind", "Verdict", *(f"Δ{label}" for label in labels)]
    table = Table(f"Differences in {_KINDS[kind]} under each judge", header, text_columns=3)
    data = []
    for contest in contests:
        words = analysis.name(contest.system), analysis.name(contest.other), contest.verdict
        cells = [*map(Cell, words)]
        line: dict[str, object] = {"system": contest.system, "other": contest.other}
        line["verdict"] = contest.verdict
        for gap in contest.gaps:
            cell = Cell.of(gap.estimate, gap.metric, signed=True)
            cells.append(Cell(cell.text, cell.margin, bold=gap.is_real))
            line |= gap.estimate.columns(f"{gap.metric.name}_difference")
            line[f"{gap.metric.name}_p_corrected"] = gap.p if gap.is_tested else None
        table.rows.append(cells)
        data.append(line)
    table.data = pd.DataFrame(data)
    verdicts = {contest.verdict for contest in contests}
    table.notes = [f"{analysis.setting}.", *analysis.caveats]
    table.notes.append(f"Δ: the first system minus the second. {analysis.interval_note}")
    if any(cell.bold for line in table.lines for cell in line):
        table.notes.append("Bold is a real difference (paired test, corrected p < 0.05).")
    table.notes += [f"{k.capitalize()}: {text}." for k, text in _MEANINGS.items() if k in verdicts]
    return table


def _sentences(analysis: Analysis, kind: str, contests: list[_Contest]) -> str:
    counts = Counter(contest.verdict for contest in contests)
    phrases = {
        HOLDS: "real under every judge",
        SOME: "real under only some",
        NONE: "real under none",
        FLIPS: "real in opposite directions",
        SAME_ORDER: "in the same direction but untested",
        OTHER_ORDER: "in opposite directions but untested",
    }
    parts = [
        f"{count} {'is' if count == 1 else 'are'} {phrase}"
        for verdict, phrase in phrases.items()
        if (count := counts[verdict])
    ]
    judges = listed(gap.metric.label for gap in contests[0].gaps)
    sentences = [
        f"Does the ranking on {_KINDS[kind]} hold under {judges}? "
        f"Of {counted(len(contests), 'difference')} between systems, {listed(parts, len(parts))}."
    ]
    for flip in [contest for contest in contests if contest.verdict == FLIPS][:MAX_NAMED]:
        ahead, behind = (
            listed(gap.metric.label for gap in flip.gaps if gap.verdict == verdict)
            for verdict in (Verdict.BETTER, Verdict.WORSE)
        )
        system, other = analysis.name(flip.system), analysis.name(flip.other)
        sentences.append(f"{system} beats {other} on {ahead}, but loses on {behind}.")
    return " ".join(sentences)
