"""What a run found, in a few plain sentences: who leads on what, and which leads are real."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from statevc.io.wording import counted
from statevc_bench.report.analysis import Analysis, is_rated
from statevc_bench.report.columns import metrics_of
from statevc_bench.report.comparisons import Verdict
from statevc_bench.report.paper import comparison
from statevc_bench.report.table import Cell, Table, number
from statevc_bench.report.tables import twin_notes
from statevc_bench.report.terms import listed, spelled_out
from statevc_bench.results.layout import Output, Part, Row
from statevc_bench.scores.metrics import Metric


def answer(analysis: Analysis, output: Output) -> list[str]:
    metrics, sentences = metrics_of(analysis, output), []
    for race in analysis.races(output):
        block = f"{race.title}. " if race.title else ""
        sentences += [
            f"{block}{spelled_out(metric)}: {_lead(analysis, output, race, metric)}"
            for metric in metrics
            if analysis.ranking(output, metric, race.rows).best
        ]
    sentences += [_trend(analysis, output, curve) for curve in analysis.curves(output)]
    if sentences and not analysis.has_intervals:
        sentences.append(f"Any of these differences may be chance. {analysis.interval_note}")
    if not sentences:
        rivals = analysis.rivals(output.rows) or [output.rows[0].system]
        sentences += _scores(analysis, rivals[0], metrics)
    sentences += [
        f"{row.label} failed on {counted(count, 'pair')}, and is not ranked."
        for row in output.rows
        if (count := analysis.failed[row.system])
    ]
    return [*sentences, *twin_notes(analysis, output), *_reproduced(analysis, output)]


def _unit(metric: Metric) -> str:
    return "%" if metric.name in ("wer", "cer") or metric.pooling != "mean" else ""


def _scores(analysis: Analysis, system: str, metrics: list[Metric]) -> Iterator[str]:
    for metric in metrics:
        if (estimate := analysis.estimate(metric, system)).count:
            figure = Cell.of(estimate, metric).with_margin + _unit(metric)
            yield f"{spelled_out(metric)}: {analysis.name(system)} has {figure}."


def _lead(analysis: Analysis, output: Output, race: Part[Row], metric: Metric) -> str:
    ranking = analysis.ranking(output, metric, race.rows)
    labels = {row.system: row.label for row in reversed(race.rows)}

    def names(systems: list[str]) -> str:
        return listed(labels[name] for name in systems)

    best = ranking.best[0]
    figure = number(analysis.estimate(metric, best).value, metric.digits) + _unit(metric)
    end = "highest" if metric.higher_is_better else "lowest"
    has, its = ("has", "Its") if len(ranking.best) == 1 else ("share", "Their")
    text = f"{names(ranking.best)} {has} the {end}, {figure}."
    ties = defaultdict(list)
    for name in ranking.ties:
        ties[analysis.comparisons(output).of(metric, name, best).verdict].append(name)
    for verdict, own in ties.items():
        text += f" {its} lead over {names(own)} {_doubt(analysis, verdict)}."
    if len(ranking.beaten) == 1:
        text += f" {its} lead over {names(ranking.beaten)} is real."
    elif ranking.beaten:
        text += f" {its} lead over each of the other {len(ranking.beaten)} is real."
    if ranking.untested and (analysis.has_intervals or is_rated(metric)):
        text += f" There is too little data to test it against {names(ranking.untested)}."
    return text


def _doubt(analysis: Analysis, verdict: Verdict) -> str:
    every = f"all {analysis.record['pairs']['of']:,} pairs"
    outlooks = {
        Verdict.NEEDS_ALL: f", but {every} could settle it",
        Verdict.TOO_CLOSE_FOR_ALL: f", and is too small even for {every} to settle",
    }
    return "may be chance" + outlooks.get(verdict, "")


def _trend(analysis: Analysis, output: Output, curve: Part[Row]) -> str:
    first, last = curve.rows[0].system, curve.rows[-1].system
    changes = []
    for metric in (analysis.sim, analysis.error_rate):
        gap = analysis.comparisons(output).of(metric, last, first)
        before, after = (
            number(analysis.estimate(metric, name).value, metric.digits) + _unit(metric)
            for name in (first, last)
        )
        verdict = "real" if gap.is_real else _doubt(analysis, gap.verdict)
        verdict = f" ({verdict})" if gap.is_tested else ""
        changes.append(f"{metric.label} goes from {before} to {after}{verdict}")
    return f"From {curve.rows[0].label} to {curve.rows[-1].label}, {listed(changes)}."


def _reproduced(analysis: Analysis, output: Output) -> list[str]:
    verdicts = {name: own["reproduced"] for name, own in comparison(analysis, output).items()}
    judged = {name: own for name, own in verdicts.items() if not own.startswith("open")}
    if not judged:
        return []
    missed = [analysis.name(name) for name, own in judged.items() if own != "yes"]
    count = f"{len(judged) - len(missed)} of {counted(len(judged), 'system')}"
    but = f", and not for {listed(missed)}" if missed else ""
    return [f"The StateVC paper's figures are reproduced for {count}{but}."]


def about_claims(claims: Table) -> str:
    counts = Counter(line[1].text for line in claims.lines)
    wording = {
        "holds": ("holds", "hold"),
        "reversed": ("is reversed", "are reversed"),
        "not distinguishable": ("can't be told from chance",) * 2,
    }
    parts = [f"{counts[key]} {own[counts[key] > 1]}" for key, own in wording.items() if counts[key]]
    return f"Of {counted(counts.total(), 'claim')} in the StateVC paper, {listed(parts)}."
