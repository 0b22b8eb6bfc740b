"""A paragraph that says how a run was done, for a paper's experiments section."""

from collections.abc import Callable, Iterator
from typing import Any

from statevc.io.wording import counted
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.citations import is_librispeech
from statevc_bench.report.departures import given, judging
from statevc_bench.report.latex import escape
from statevc_bench.report.table import as_markdown

Piece = tuple[str, str]  # text, and the key of statevc.bib that it ends with, if any
_BACKBONES = {
    "WavLMHifiGan": [
        ("Feature-based methods share the sixth layer of WavLM-Large", "chen2022wavlm"),
        (" and a HiFi-GAN vocoder", "kong2020hifigan"),
        (", as released with kNN-VC", "baas2023knnvc"),
    ],
    "World": [("Feature-based methods share WORLD's analysis and synthesis", "morise2016world")],
}
_SPEAKER_JUDGES = {
    "XVector": ("SpeechBrain's x-vector", "snyder2018xvectors"),
    "Ge2e": ("Resemblyzer's GE2E", "wan2018ge2e"),
}


class Protocol:
    def __init__(self, analysis: Analysis) -> None:
        parts = (_pairs, _backbone, _judges, _uncertainty)
        self._pieces = [piece for part in parts for piece in part(analysis)]
        self._warning = analysis.warning

    def text(self) -> str:
        return f"{''.join(text for text, _ in self._pieces)} {self._warning}".strip()

    def markdown(self) -> str:
        """With citations as Pandoc takes them."""
        return self._set(as_markdown, " ", " [@%s]", "**%s**")

    def latex(self) -> str:
        return self._set(escape, "\n", r"~\cite{%s}", r"\textbf{%s}")

    def _set(self, escaped: Callable[[str], str], space: str, citation: str, bold: str) -> str:
        parts = []
        for text, key in self._pieces:
            if text.startswith(" "):  # which escaping drops
                parts.append(space)
            parts.append(escaped(text))
            if key:
                parts.append(citation % key)
        if self._warning:
            parts += [space, bold % escaped(self._warning)]
        return "".join(parts) + "\n"


def _class(config: dict[str, Any]) -> str:
    return str(config["_target_"].rpartition(".")[2])


def _pairs(analysis: Analysis) -> Iterator[Piece]:
    record, pairs = analysis.record, analysis.results.pairs
    count, total, seed = (record["pairs"][key] for key in ("count", "of", "seed"))
    cited = "panayotov2015librispeech" if is_librispeech(record["corpus"]) else ""
    yield f"We evaluate on {record['corpus']}", cited
    if _class(record["config"]["data"]) in ("Manifest", "SeedTts"):
        yield f": {counted(total, 'pair')} of a source and a reference.", ""
    else:
        yield ", following the protocol of StateVC", "qu_statevc"
        yield (
            ": each source utterance is paired with one reference utterance of every other "
            f"speaker, which gives {counted(total, 'pair')} (drawn with seed {seed}).",
            "",
        )
    share = "We use all of them" if count == total else f"We use the first {count:,}"
    if count < total and record["pairs"].get("set") == "quick":
        share = f"We use {count:,} of them, from a subset that is balanced over speakers"
    speakers = len({*pairs["source_speaker"], *pairs["reference_speaker"]})
    yield (
        f" {share}, with {counted(pairs['source'].nunique(), 'source')} and "
        f"{counted(pairs['reference'].nunique(), 'reference')}"
        + (f" from {counted(speakers, 'speaker')}." if analysis.scores.labelled else "."),
        "",
    )
    if condition := given(record):
        yield f" {condition}", ""


def _backbone(analysis: Analysis) -> Iterator[Piece]:
    unaffected = ("Source", "Target", "Folder", "Column", "Command", "FreeVC", "FreeVCS")
    pieces = _BACKBONES.get(_class(analysis.record["config"]["stack"]["backbone"]))
    if pieces and any(system.builtin not in unaffected for system in analysis.systems.values()):
        (text, key), *rest = pieces
        yield from [(f" {text}", key), *rest, (".", "")]


def _judges(analysis: Analysis) -> Iterator[Piece]:
    if own := judging(analysis.record):
        yield f" {own}", ""
    else:
        yield from _protocols_judges(analysis.record["judges"])
    if count := analysis.record["pairs"]["without_text"]:
        yield f" For {counted(count, 'pair')} without text, we use the source's transcript.", ""


def _protocols_judges(judges: dict[str, Any]) -> Iterator[Piece]:
    name, key = _SPEAKER_JUDGES.get(judges["sim"]["judge"], (judges["sim"]["judge"], ""))
    yield f" Speaker similarity (SIM) is the mean cosine between {name} embeddings", key
    yield " of the output and the reference.", ""
    recogniser = judges["wer"]
    yield f" We transcribe the output with Whisper-{recogniser['size']}", "radford2023whisper"
    decoding = "greedy decoding" if recogniser["decoding"] == "greedy" else "temperature fallback"
    yield (
        f" and {decoding}. Word and character error rates (WER, CER) pool the edits of all pairs, "
        "after Whisper's English normaliser.",
        "",
    )


def _uncertainty(analysis: Analysis) -> Iterator[Piece]:
    if analysis.has_intervals:
        corrections = {analysis.comparisons(output).correction for output in analysis.outputs}
        yield (
            " Pairs share speakers, so our 95% confidence intervals and paired tests use a "
            "jackknife that leaves out one speaker at a time, as both source and target. We "
            f"correct p-values by {' or '.join(sorted(corrections))}'s method.",
            "",
        )
    if failed := sum(analysis.failed.values()):
        yield f" The scores leave out {counted(failed, 'conversion')} that failed.", ""
