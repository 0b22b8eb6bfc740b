"""Time the plain loop, this pipeline and faster-whisper in one run, and print the ratios."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path
from typing import Any

from tabulate import tabulate

from scripts import check_precision
from scripts.speed.isolation import isolated
from scripts.speed.sample import make_sample
from statevc.backbones.paper import HIFIGAN, WAVLM
from statevc.compute.runtime import Runtime
from statevc.io.errors import command
from statevc.weights.locate import fetch_weights, home
from statevc_bench.judges.whisper import Whisper
from statevc_bench.judges.xvector import XVECTOR

STAGES = ("encode", "convert", "vocode", "asr", "speaker", "other")
FULL_RUN_PAIRS_PER_UTTERANCE = 7800 / 240


def _per_pair(arm: dict[str, Any], *stages: str) -> float:
    return float(sum(arm["seconds"].get(name, 0) for name in stages or STAGES) / arm["pairs"])


def _print(title: str, rows: Any, header: list[str]) -> None:
    print(f"\n{title}\n\n{tabulate(rows, header, 'github', floatfmt='.3g')}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make benchmark", description=__doc__)
    add = parser.add_argument
    add("--data-root", type=Path, help="holds test-clean (default: download it)")
    add("--models-dir", type=Path, default=home() / "models", help="released or stand-in weights")
    add("--device", default="auto", choices=["auto", "cpu", "cuda"])
    add("--sources", type=int, default=3, help="each is converted to all 39 targets")
    add("--plain-pairs", type=int, default=12, help="how many of them the plain loop does")
    args = parser.parse_args()
    with command(), tempfile.TemporaryDirectory() as work:
        fetch_weights([WAVLM, HIFIGAN, XVECTOR, *Whisper().weights], args.models_dir)
        with contextlib.redirect_stdout(sys.stderr):
            sample = make_sample(
                args.data_root, args.sources, Path(work), args.models_dir, args.device
            )
        print(Runtime(args.models_dir, args.device).hardware())
        every = range(len(sample.pairs))
        arms = {"plain loop": isolated("plain:plain_loop", sample, args.plain_pairs)}
        for stack, precision in (("paper", "auto"), ("paper", "fp32"), ("embedded", "auto")):
            arms[f"{stack}, {precision}"] = isolated(
                "ours:pipeline", sample, stack, precision, every
            )
        arms["statevc convert"] = isolated("ours:convert_command", sample)

        utterances = len({u for pair in sample.pairs for u in (pair.source, pair.reference)})
        plain, ratios = arms["plain loop"][0], {}
        for name in ("paper, auto", "paper, fp32"):
            own = arms[name][0]
            # A full run spreads each utterance's encoding over more pairs than the sample can.
            encoding = own["seconds"]["encode"] / utterances / FULL_RUN_PAIRS_PER_UTTERANCE
            full = _per_pair(own, *STAGES[1:]) + encoding
            ratios[f"plain loop / {name}"] = _per_pair(plain) / _per_pair(own)
            ratios[f"plain loop / {name}, with a full run's share of encoding"] = (
                _per_pair(plain) / full
            )
        embedded = arms["embedded, auto"][0]
        ratios["embedded, once encoded / its ASR"] = _per_pair(embedded, *STAGES[1:]) / _per_pair(
            embedded, "asr"
        )
        ratios["plain encode, convert and vocode / statevc convert"] = _per_pair(
            plain, *STAGES[:3]
        ) / _per_pair(arms["statevc convert"][0])
        rows = [
            [
                name,
                arm["pairs"],
                *(_per_pair(arm, s) for s in STAGES),
                _per_pair(arm),
                arm.get("start_up"),
                *peaks,
            ]
            for name, (arm, *peaks) in arms.items()
        ]
        _print(
            "Seconds a pair",
            rows,
            ["", "pairs", *STAGES, "all", "start-up (s)", "peak GB", "GPU GB"],
        )
        _print("Ratios", ratios.items(), ["", "×"])
        _print("ASR", isolated("recognisers:recognisers", sample)[0], ["", "s a clip", "same text"])
        _print("Feature methods", isolated("methods:feature_methods", sample)[0], ["", "ms a pair"])
        _print(
            "A user's class in its worker", isolated("worker:overhead")[0], ["", "ms added a pair"]
        )
        findings = check_precision.compare(sample.work / "paper-fp32", sample.work / "paper-auto")
        print(f"\nprecision=auto against fp32, StateVC\n{check_precision.show(findings)}")


if __name__ == "__main__":
    main()
