"""report.html: one page that needs nothing but the files beside it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import jiwer
import pandas as pd

from statevc_bench.report import breakdowns
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.table import Table
from statevc_bench.results.run import input_path

WORST_PER_SYSTEM = 3
MAX_PLAYED_PAIRS = 100
MAX_CAUSES = 20


@dataclass
class Section:
    """One output: its tables, and the names of its figures with what they show."""

    name: str
    title: str
    tables: list[Table]
    figures: dict[str, str] = field(default_factory=dict)


def word_diff(text: str, hypothesis: str) -> Iterator[tuple[str, str]]:
    """Yield (same, missed or extra; words) along the alignment that WER counts."""
    wanted, heard = text.split(), hypothesis.split()
    for chunk in jiwer.process_words(text, hypothesis).alignments[0]:
        before = " ".join(wanted[chunk.ref_start_idx : chunk.ref_end_idx])
        after = " ".join(heard[chunk.hyp_start_idx : chunk.hyp_end_idx])
        parts = (
            [("same", before)] if chunk.type == "equal" else [("missed", before), ("extra", after)]
        )
        yield from ((kind, words) for kind, words in parts if words)


def _link(folder: Path, path: Path) -> str | None:
    return quote(path.as_posix()) if (folder / path).is_file() else None


def _clip(analysis: Analysis, row: dict[Any, Any]) -> dict[Any, Any]:
    path = analysis.results.clip_path(row["system"], row["source"], row["reference"])
    label = analysis.systems[row["system"]].label
    return row | {"label": label, "audio": _link(analysis.results.folder, path)}


def _worst(analysis: Analysis) -> dict[str, list[dict[Any, Any]]]:
    scores = analysis.results.scores
    wrong = scores["word_errors"][scores["word_errors"] > 0].sort_values(
        ascending=False, kind="stable"
    )
    worst = scores.loc[wrong.groupby(scores["system"]).head(WORST_PER_SYSTEM).index]
    result: dict[str, list[dict[Any, Any]]] = {name: [] for name in analysis.systems}
    for row in worst.to_dict("records"):
        diff = list(word_diff(row["normalised_text"], row["normalised_hypothesis"]))
        result[row["system"]].append(_clip(analysis, row) | {"diff": diff})
    return {name: rows for name, rows in result.items() if rows}


def _players(analysis: Analysis) -> list[dict[Any, Any]]:
    results = analysis.results
    kept = results.pairs.head(min(results.record["pairs"]["kept"], MAX_PLAYED_PAIRS))
    rows = results.scores.merge(kept[["source", "reference"]]).groupby(["source", "reference"])
    return [
        pair
        | {
            side + "_audio": _link(results.folder, input_path(pair[side]))
            for side in ("source", "reference")
        }
        | {
            "clips": [
                _clip(analysis, r)
                for r in rows.get_group((pair["source"], pair["reference"])).to_dict("records")
            ]
        }
        for pair in kept.to_dict("records")
    ]


def _causes(scores: pd.DataFrame) -> list[tuple[Any, int]]:
    failed = scores.loc[scores["error"] != "", ["system", "error"]]
    return list(failed.value_counts().head(MAX_CAUSES).items())


def write_page(
    analysis: Analysis, sections: Sequence[Section], claims: Table | None, path: Path
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    record = analysis.record
    baseline = analysis.baseline(analysis.results.outputs[0])
    html = environment.get_template("page.html").render(
        analysis=analysis,
        record=record,
        sections=sections,
        claims=claims,
        health=breakdowns.health(analysis),
        causes=_causes(analysis.results.scores),
        breakdowns=[*breakdowns.by_sex(analysis), *breakdowns.sensitivity(analysis, baseline)],
        worst=_worst(analysis),
        players=_players(analysis),
        config=json.dumps(record["config"], indent=2, ensure_ascii=False),
    )
    path.write_text(html, "utf-8")
