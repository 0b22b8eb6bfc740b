"""A verdict on each of the paper's objective claims that a full run has the systems for."""

from dataclasses import dataclass

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.paper import SIM_TOLERANCE, on_papers_corpus, published
from statevc_bench.report.table import Cell, Table, number
from statevc_bench.scores.metrics import CER, SIM, WER, Metric
from statevc_bench.scores.statistics import ALPHA, Estimate, holm

_BLOCK, _HARD = "statevc_transform=block", "statevc_routing=hard_transform=block"
_NONE, _DIAGONAL = "statevc_transform=none", "statevc_transform=diagonal"
_HUNGARIAN, _INDEX = "separate_gmms", "separate_gmms_matching=index"
_SHORT, _LONG = "statevc_reference_seconds=2", "statevc_reference_seconds=30"


@dataclass(frozen=True)
class Claim:
    text: str
    metric: Metric
    weights: dict[str, float]  # by variant; the claim is that the weighted sum is above 0
    equal: bool = False  # or else that it is within SIM_TOLERANCE of 0


def _above(text: str, metric: Metric, larger: str, smaller: str) -> Claim:
    return Claim(text, metric, {larger: 1, smaller: -1})


def _claims(labels: dict[str, str]) -> list[Claim]:
    rivals = [variant for variant in published()["table1"] if variant != "statevc"]
    lower = [
        *((f"StateVC has a lower {{}} than {labels.get(r, r)}", r, "statevc") for r in rivals),
        ("Shared states give a lower {} than Hungarian matching", _HUNGARIAN, _BLOCK),
        ("Shared states give a lower {} than same-index matching", _INDEX, _BLOCK),
        ("Soft routing gives a lower {} than hard", _HARD, _BLOCK),
    ]
    return [
        *(_above(text.format(m.label), m, a, b) for text, a, b in lower for m in (WER, CER)),
        _above("StateVC has a higher SIM than MKL-VC", SIM, "statevc", "mklvc"),
        Claim(
            "Shared states and Hungarian matching have nearly the same SIM",
            SIM,
            {_BLOCK: 1, _HUNGARIAN: -1},
            equal=True,
        ),
        _above("Hard routing gives a higher SIM than soft", SIM, _HARD, _BLOCK),
        _above("Diagonal gives a higher WER than Mean", WER, _DIAGONAL, "statevc"),
        _above("Block gives a higher WER than Mean", WER, _BLOCK, "statevc"),
        _above("Diagonal gives a higher SIM than Mean", SIM, _DIAGONAL, "statevc"),
        _above("Block gives a higher SIM than Mean", SIM, _BLOCK, "statevc"),
        Claim(
            "Mean gives most of Block's SIM gain over None",
            SIM,
            {"statevc": 1, _NONE: -0.5, _BLOCK: -0.5},
        ),
        _above("SIM rises from λ = 0 to 0.5", SIM, "statevc_lambda=0.5", "statevc_lambda=0"),
        _above("SIM rises from λ = 0.5 to 1", SIM, "statevc", "statevc_lambda=0.5"),
        _above("SIM rises from K_max = 1 to 8", SIM, "statevc_k_max=8", "statevc_k_max=1"),
        _above("WER rises from K_max = 1 to 8", WER, "statevc_k_max=8", "statevc_k_max=1"),
        _above("SIM rises from a 2 s to a 30 s reference", SIM, _LONG, _SHORT),
    ]


def claims_table(analysis: Analysis) -> Table | None:
    if not (analysis.is_full and on_papers_corpus(analysis)) or analysis.results.unreleased:
        return None
    tested: list[tuple[Claim, Estimate]] = []
    for claim in _claims({system.variant: system.label for system in analysis.systems.values()}):
        names = {analysis.by_variant(variant): w for variant, w in claim.weights.items()}
        weights = {name: w for name, w in names.items() if name and not analysis.failed[name]}
        if len(weights) == len(claim.weights):
            tested.append((claim, analysis.scores.contrast(claim.metric, weights)))
    if not tested:
        return None
    header = ["Claim", "Verdict", "Margin in its favour", "Detectable", "p (Holm)"]
    table = Table(
        f"The paper's claims, on the {analysis.record['stack']} stack", header, text_columns=2
    )
    support = [_support(claim, estimate) for claim, estimate in tested]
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
                Cell("< 0.001" if p < 0.001 else number(p, 3)),
            ]
        )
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
