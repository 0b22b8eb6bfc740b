"""Time the plain loop, this pipeline and faster-whisper in one run, and print the ratios."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path
from typing import Any

from tabulate import tabulate

from scripts import check_precision
from scripts.speed import busy
from scripts.speed.isolation import isolated
from scripts.speed.sample import Sample, make_sample
from statevc.backbones.paper import HIFIGAN, WAVLM
from statevc.compute.runtime import Runtime
from statevc.io.errors import command
from statevc.weights.locate import fetch_weights, home
from statevc_bench.judges.whisper import Whisper
from statevc_bench.judges.xvector import XVECTOR

STAGES = ("encode", "convert", "vocode", "asr", "speaker", "other")
FULL_RUN_PAIRS_PER_UTTERANCE = 7800 / 240
PIPELINES = {
    "fast": ("paper", "fast"),
    "fp32": ("paper", "fp32"),
    "embedded": ("embedded", "auto"),
}
TABLES = {  # the function that gives its rows, its title and its columns
    "asr": ("recognisers:recognisers", "ASR", ["s a clip", "same text"]),
    "judges": ("judges:judges", "More judges", ["plain loop, ms a clip", "ours", "×", "error"]),
    "methods": ("methods:feature_methods", "Feature methods", ["ms a pair"]),
    "worker": ("worker:overhead", "A user's class in its worker", ["ms added a pair"]),
}
PARTS = (*PIPELINES, "convert", *TABLES, "busy")
Arm = dict[str, Any]


def _per_pair(arm: Arm, *stages: str) -> float:
    return float(sum(arm["seconds"].get(name, 0) for name in stages or STAGES) / arm["pairs"])


def _print(title: str, rows: Any, header: list[str]) -> None:
    print(f"\n{title}\n\n{tabulate(rows, ['', *header], 'github', floatfmt='.4g')}", flush=True)


def _ratios(sample: Sample, arms: dict[str, Arm]) -> dict[str, float]:
    utterances = len({u for pair in sample.pairs for u in (pair.source, pair.reference)})
    plain, ratios = arms["plain loop"], {}
    for name, own in arms.items():
        if name in ("fast", "fp32"):
            # A full run spreads each utterance's encoding over more pairs than the sample can.
            encoding = own["seconds"]["encode"] / utterances / FULL_RUN_PAIRS_PER_UTTERANCE
            full = _per_pair(own, *STAGES[1:]) + encoding
            ratios[f"plain loop / {name}"] = _per_pair(plain) / _per_pair(own)
            ratios["the same, with a full run's share of encoding, for " + name] = (
                _per_pair(plain) / full
            )
        elif name == "embedded":
            ratio = _per_pair(own, *STAGES[1:]) / _per_pair(own, "asr")
            ratios["embedded, once encoded / its ASR"] = ratio
        elif name == "convert":
            ratio = _per_pair(plain, *STAGES[:3]) / _per_pair(own)
            ratios["plain encode, convert and vocode / statevc convert"] = ratio
    return ratios


def _against_the_plain_loop(sample: Sample, parts: list[str], plain_pairs: int) -> None:
    arms = {"plain loop": isolated("plain:plain_loop", sample, plain_pairs)}
    for name in parts:
        if name == "convert":
            arms[name] = isolated("ours:convert_command", sample)
        else:
            every = range(len(sample.pairs))
            arms[name] = isolated("ours:pipeline", sample, *PIPELINES[name], every, name)
    rows = []
    for name, (arm, *peaks) in arms.items():
        milliseconds = [1000 * _per_pair(arm, *own) for own in (*zip(STAGES), STAGES)]
        rows.append([name, arm["pairs"], *milliseconds, arm.get("start_up"), *peaks])
    _print("ms a pair", rows, ["pairs", *STAGES, "all", "start-up (s)", "peak GB", "GPU GB"])
    _print("Ratios", _ratios(sample, {name: own[0] for name, own in arms.items()}).items(), ["×"])
    if {"fast", "fp32"} <= arms.keys():
        findings = check_precision.compare(sample.work / "fp32", sample.work / "fast")
        print(f"\nprecision=fast against fp32, StateVC\n{check_precision.show(findings)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make benchmark", description=__doc__)
    add = parser.add_argument
    add("--data-root", type=Path, help="holds test-clean (default: download it)")
    add("--models-dir", type=Path, default=home() / "models", help="released or stand-in weights")
    add("--device", default="auto", choices=["auto", "cpu", "cuda"])
    add("--sources", type=int, default=3, help="each is converted to all 39 targets")
    add("--plain-pairs", type=int, default=12, help="how many of them the plain loop does")
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    args = parser.parse_args()
    with command(), tempfile.TemporaryDirectory() as work:
        fetch_weights([WAVLM, HIFIGAN, XVECTOR, *Whisper().weights], args.models_dir)
        with contextlib.redirect_stdout(sys.stderr):
            sample = make_sample(
                args.data_root, args.sources, Path(work), args.models_dir, args.device
            )
        print(machine := Runtime(args.models_dir, args.device).hardware())
        if parts := [name for name in (*PIPELINES, "convert") if name in args.only]:
            _against_the_plain_loop(sample, parts, args.plain_pairs)
        for name, (function, title, header) in TABLES.items():
            if name in args.only:
                _print(title, isolated(function, sample)[0], header)
        if "busy" in args.only and machine["device"] == "cpu":
            title = f"Beside {busy.BUSY_PROCESSES} busy processes"
            rows = [
                [name, busy.slowdown(sample, *PIPELINES[name])] for name in ("fast", "embedded")
            ]
            _print(title, rows, ["× slower than its share of the cores"])


if __name__ == "__main__":
    main()
