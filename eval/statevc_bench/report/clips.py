"""The audio on report.html: the first pairs from every system, and each system's worst."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jiwer

from statevc_bench.report.analysis import Analysis
from statevc_bench.results.run import input_path
from statevc_bench.results.worst import worst_pairs

MAX_PLAYED_PAIRS = 100
Shown = dict[Any, Any]  # a row of pairs.tsv or scores.csv, with links to its audio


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


def _link(analysis: Analysis, path: Path) -> str | None:
    return quote(path.as_posix()) if (analysis.results.folder / path).is_file() else None


def _with_inputs(analysis: Analysis, row: Shown) -> Shown:
    sides = ("source", "reference")
    return row | {f"{side}_audio": _link(analysis, input_path(row[side])) for side in sides}


def _clip(analysis: Analysis, row: Shown) -> Shown:
    path = analysis.results.clip_path(row["system"], row["source"], row["reference"])
    return row | {"label": analysis.name(row["system"]), "audio": _link(analysis, path)}


def worst_clips(analysis: Analysis) -> dict[str, dict[str, list[Shown]]]:
    """By system, and then by `wer` and `sim`."""
    found: dict[str, dict[str, list[Shown]]] = {name: {} for name in analysis.systems}
    for by, rows in worst_pairs(analysis.results.scores).items():
        for row in rows.to_dict("records"):
            diff = list(word_diff(row["normalised_text"], row["normalised_hypothesis"]))
            shown = _with_inputs(analysis, _clip(analysis, row)) | {"diff": diff}
            found[row["system"]].setdefault(by, []).append(shown)
    return {name: own for name, own in found.items() if own}


def first_clips(analysis: Analysis) -> list[Shown]:
    """Pairs, each with its `clips`."""
    results = analysis.results
    kept = results.pairs.head(min(results.record["pairs"]["kept"], MAX_PLAYED_PAIRS))
    rows = results.scores.merge(kept[["source", "reference"]]).to_dict("records")
    pairs: dict[tuple[str, str], Shown] = {
        (pair["source"], pair["reference"]): _with_inputs(analysis, pair) | {"clips": []}
        for pair in kept.to_dict("records")
    }
    for row in rows:
        pairs[row["source"], row["reference"]]["clips"].append(_clip(analysis, row))
    return list(pairs.values())
