"""report.html: one page that needs nothing but the files beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from statevc_bench.report import checks, terms
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.answer import about_claims
from statevc_bench.report.clips import first_clips, worst_clips
from statevc_bench.report.sections import Section
from statevc_bench.report.table import Table
from statevc_bench.report.webpage import render

MAX_CAUSES = 20
_COMPACT: dict[str, Any] = {"default_flow_style": None, "sort_keys": False, "allow_unicode": True}


def write_page(
    analysis: Analysis, sections: Sequence[Section], claims: Table | None, protocol: str, path: Path
) -> None:
    record, scores = analysis.record, analysis.results.scores
    causes = list(scores.loc[scores["error"] != "", ["system", "error"]].value_counts().items())
    explained = [terms.PAIR, terms.stack(record["stack"])]
    render(
        "report.html",
        path,
        analysis=analysis,
        record=record,
        answer=[*sections[0].answer, *([about_claims(claims)] if claims else [])],
        terms=[terms.REAL, *explained] if analysis.has_intervals else explained,
        sections=sections,
        claims=claims,
        protocol=protocol,
        health=checks.health(analysis),
        causes=causes[:MAX_CAUSES],
        more_causes=len(causes[MAX_CAUSES:]),
        sensitivity=checks.sensitivity(analysis, analysis.baseline(analysis.outputs[0])),
        worst=worst_clips(analysis),
        players=first_clips(analysis),
        config=yaml.safe_dump(record["config"], **_COMPACT),
    )
