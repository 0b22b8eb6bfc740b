"""A verdict on each of the paper's objective claims that a full run has the systems for."""

from dataclasses import dataclass

import pandas as pd

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.paper import SIM_TOLERANCE, follows_the_paper, published
from statevc_bench.report.table import Cell, Table, number, p_value
from statevc_bench.scores.metrics import CER, SIM, WER, Metric
from statevc_bench.scores.statistics import ALPHA, Estimate, holm


@dataclass(frozen=True)
class Claim:
    text: str
    metric: Metric
    # By system, or None for one that the run lacks. The claim is that the weighted sum is above 0.
    weights: dict[str | None, float]
    equal: bool = False  # or else that it is within SIM_TOLERANCE of 0


def _above(text: str, metric: Metric, larger: str | None, smaller: str | None) -> Claim:
    return Claim(text, metric, {larger: 1, smaller: -1})


def _claims(analysis: Analysis) -> list[Claim]:
    def variant(setting: str, value: object) -> str | None:
        return analysis.find("StateVC", {setting: value})

    statevc = analysis.find("StateVC", {})
    none, diagonal, block = (variant("transform", own) for own in ("none", "diagonal", "block"))
    hard = analysis.find("StateVC", {"transform": "block", "routing": "hard"})
    hungarian, index = (analysis.find("SeparateGmms", own) for own in ({}, {"matching": "index"}))
    one, eight = variant("k_max", 1), variant("k_max", 8)
    short, long = variant("reference_seconds", 2), variant("reference_seconds", 30)
    half = variant("lambda", 0.5)
    rivals = [analysis.find(figures["builtin"], {}) for figures in published()["table1"].values()]
    lower = [
        *((analysis.name(r), "StateVC has", r, statevc) for r in rivals if r and r != statevc),
        ("Hungarian matching", "Shared states give", hungarian, block),
        ("same-index matching", "Shared states give", index, block),
        ("hard", "Soft routing gives", hard, block),
    ]
    return [
        *(
            _above(f"{we} a lower {m.label} than {they}", m, a, b)
            for they, we, a, b in lower
            for m in (WER, CER)
        ),
        _above("StateVC has a higher SIM than MKL-VC", SIM, statevc, analysis.find("MklVC", {})),
        Claim(
            "Shared states and Hungarian matching have nearly the same SIM",
            SIM,
            {block: 1, hungarian: -1},
            equal=True,
        ),
        _above("Hard routing gives a higher SIM than soft", SIM, hard, block),
        _above("Diagonal gives a higher WER than Mean", WER, diagonal, statevc),
        _above("Block gives a higher WER than Mean", WER, block, statevc),
        _above("Diagonal gives a higher SIM than Mean", SIM, diagonal, statevc),
        _above("Block gives a higher SIM than Mean", SIM, block, statevc),
        Claim(
            "Mean gives most of Block's SIM gain over None",
            SIM,
            {statevc: 1, none: -0.5, block: -0.5},
        ),
        _above("SIM rises from λ = 0 to 0.5", SIM, half, variant("lambda", 0)),
        _above("SIM rises from λ = 0.5 to 1", SIM, statevc, half),
        _above("SIM rises from K_max = 1 to 8", SIM, eight, one),
        _above("WER rises from K_max = 1 to 8", WER, eight, one),
        _above("SIM rises from a 2 s to a 30 s reference", SIM, long, short),
    ]


def claims_table(analysis: Analysis) -> Table | None:
    if not (analysis.is_full and follows_the_paper(analysis)):
        return None
    tested: list[tuple[Claim, Estimate]] = []
    for claim in _claims(analysis):
        weights = {n: w for n, w in claim.weights.items() if n and not analysis.failed[n]}
        released = all(map(analysis.results.has_released_weights, weights))
        if released and len(weights) == len(claim.weights):
            tested.append((claim, analysis.scores.contrast(claim.metric, weights)))
    if not tested:
        return None
    header = ["Claim", "Verdict", "Margin in its favour", "Detectable", "p (Holm)"]
    table = Table(
        f"The paper's claims, on the {analysis.record['stack']} stack", header, text_columns=2
    )
    support = [_support(claim, estimate) for claim, estimate in tested]
    data = []
    for (claim, _), margin, p in zip(tested, support, holm([e.p for e in support]), strict=True):
        verdict = (
            "not distinguishable" if p >= ALPHA else "holds" if margin.value > 0 else "reversed"
        )
        table.rows.append(
            [
                Cell(claim.text),
                Cell(verdict),
                Cell.of(margin, claim.metric, signed=True),
                Cell(number(margin.detectable or 0, claim.metric.digits)),
                Cell(p_value(p)),
            ]
        )
        data.append(
            {"claim": claim.text, "verdict": verdict, "metric": claim.metric.name}
            | margin.columns("margin")
            | {"detectable": margin.detectable, "p": margin.p, "p_corrected": p}
        )
    table.data = pd.DataFrame(data)
    table.notes = [
        f"{analysis.setting}.",
        *analysis.caveats,
        f"p is corrected for the {len(tested)} claims tested; the intervals are not. Nearly the "
        f"same means within {SIM_TOLERANCE}. Detectable: the smallest true margin that one such "
        "test would show four times in five.",
    ]
    return table


def _support(claim: Claim, estimate: Estimate) -> Estimate:
    if not claim.equal:
        return estimate
    room = SIM_TOLERANCE - abs(estimate.value)
    return Estimate(room, estimate.count, estimate.standard_error, estimate.degrees)
