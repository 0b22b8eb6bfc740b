"""What a run found, in a few plain sentences: who leads on what, and which leads are real."""

from collections import Counter
from collections.abc import Iterator

from statevc.io.wording import counted
from statevc_bench.report.analysis import Analysis, Ranking, is_rated
from statevc_bench.report.columns import metrics_of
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
            f"{block}{spelled_out(metric)}: {_lead(analysis, output, metric, ranking)}"
            for metric in metrics
            if (ranking := analysis.ranking(output, metric, race.rows)).best
        ]
    sentences += [_trend(analysis, output, curve) for curve in analysis.curves(output)]
    if sentences and not analysis.has_intervals:
        sentences.append(f"Any of these differences may be chance. {analysis.interval_note}")
    if not sentences:
        rivals = analysis.rivals(output.rows) or [output.rows[0].system]
        sentences += _scores(analysis, rivals[0], metrics)
    sentences += [
        f"{analysis.name(row.system)} failed on {counted(count, 'pair')}, and is not ranked."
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


def _lead(analysis: Analysis, output: Output, metric: Metric, ranking: Ranking) -> str:
    def names(systems: list[str]) -> str:
        return listed(map(analysis.name, systems))

    best = ranking.best[0]
    figure = number(analysis.estimate(metric, best).value, metric.digits) + _unit(metric)
    end = "highest" if metric.higher_is_better else "lowest"
    has, its = ("has", "Its") if len(ranking.best) == 1 else ("share", "Their")
    text = f"{names(ranking.best)} {has} the {end}, {figure}."
    if ranking.ties:
        text += f" {its} lead over {names(ranking.ties)} may be chance"
        gaps = {name: analysis.comparisons(output).of(metric, name, best) for name in ranking.ties}
        if open_ones := [name for name, gap in gaps.items() if gap.needs_all_pairs]:
            which = "that" if open_ones == ranking.ties else f"the one over {names(open_ones)}"
            text += f"; all {analysis.record['pairs']['of']:,} pairs could settle {which}"
        text += "."
    if len(ranking.beaten) == 1:
        text += f" {its} lead over {names(ranking.beaten)} is real."
    elif ranking.beaten:
        others = "the other" if ranking.ties or ranking.untested else "all the other"
        text += f" {its} lead over {others} {len(ranking.beaten)} systems is real."
    if ranking.untested and (analysis.has_intervals or is_rated(metric)):
        text += f" There is too little data to test it against {names(ranking.untested)}."
    return text


def _trend(analysis: Analysis, output: Output, curve: Part[Row]) -> str:
    first, last = curve.rows[0].system, curve.rows[-1].system
    changes = []
    for metric in analysis.main_metrics[:2]:
        gap = analysis.comparisons(output).of(metric, last, first)
        before, after = (
            number(analysis.estimate(metric, name).value, metric.digits) + _unit(metric)
            for name in (first, last)
        )
        verdict = "real" if gap.is_real else "may be chance"
        verdict += "; all pairs could settle it" if gap.needs_all_pairs else ""
        verdict = f" ({verdict})" if gap.is_tested else ""
        changes.append(f"{metric.label} goes from {before} to {after}{verdict}")
    return f"From {analysis.name(first)} to {analysis.name(last)}, {listed(changes)}."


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
    parts = ", ".join(f"{count} × {verdict}" for verdict, count in counts.most_common())
    return f"Verdicts on the StateVC paper's {counted(counts.total(), 'claim')}: {parts}."
