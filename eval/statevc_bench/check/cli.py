"""The `statevc-check` command, which `make check` runs."""

from __future__ import annotations

import argparse
import dataclasses
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from statevc.compute.stopwatch import Stopwatch
from statevc.io.errors import UserError, command

if TYPE_CHECKING:
    from statevc_bench.check.answers import Finding
    from statevc_bench.results.run import Run

PAIRS = {"cpu": 4, "cuda": 32}  # enough on a GPU to fill a few batches
MEAN_SOURCE_SECONDS = 8.82  # in test-clean
CPU_PAIRS = 2  # for the comparison with a GPU
SYSTEMS = ("freevc", "freevc_s", "statevc", "source", "resynthesis", "target")  # every network


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="statevc-check",
        description="Fetch the weights, send a few clips through every network, and check the "
        "results. Then say how long Table 1 will take on this machine.",
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for statevc-bench")
    overrides = parser.parse_args(argv).overrides
    with command(), tempfile.TemporaryDirectory() as scratch:
        from statevc_bench.check.answers import agreement, findings

        run, rows = _run(overrides, Path(scratch, "here"))
        confirmed = run.record["stack"] == "embedded"
        found = findings(run.scores, confirmed)
        if run.record["hardware"]["device"] == "cuda":
            on_cpu = [*overrides, "device=cpu", "precision=fp32"]
            found.append(
                agreement(
                    run.scores, _run(on_cpu, Path(scratch, "cpu"), CPU_PAIRS)[0].scores, confirmed
                )
            )
        print("\n".join(map(_line, found)), _pace(run, rows), sep="\n\n")
    if any(finding.confirmed and not finding.holds for finding in found):
        sys.exit(1)


def _run(overrides: Sequence[str], folder: Path, count: int = 0) -> tuple[Run, int]:
    """Run from an empty store. Also return how many clips Table 1 has for each pair."""
    from statevc_bench.config.compose import Configs, expand
    from statevc_bench.config.setup import load_setup
    from statevc_bench.results.layout import Output, Part, Row
    from statevc_bench.run.launch.base import Inline
    from statevc_bench.run.runner import Runner

    fixed = ["experiment=table1", "judge.extra=[sim_source]", "audio.keep=0"]
    setup = load_setup(expand([*overrides, *fixed], multirun=False)[0], Configs())
    systems = [system for system in setup.systems if system.name in SYSTEMS]
    if setup.dry_run or not {"source", "resynthesis", "target"} <= {s.name for s in systems}:
        raise UserError("the check needs Table 1's three anchors, and takes no dry_run")
    rows = [Row(system.name, system.label) for system in systems]
    small = dataclasses.replace(
        setup,
        systems=systems,
        outputs=[Output("check", "table", "Check", [Part(rows[:1])])],
        limit=count or PAIRS[setup.runtime.device.type],
        launcher=Inline(),
    )
    with Runner(small, store_dir=folder) as runner, Stopwatch() as watch:
        run, _ = runner.run(setup.seeds[0], folder / "run", watch)
    if run.summary["failed"].any():
        raise UserError("the check stops here, since pairs failed")
    return run, sum(not system.anchor for system in setup.systems)


def _line(finding: Finding) -> str:
    verdict = "ok" if finding.holds else "FAILED" if finding.confirmed else "doubtful"
    line = f"{verdict:9}{finding.claim}: {finding.figures}"
    if not finding.confirmed:
        line += " (a threshold not confirmed on the released weights)"
    return line if finding.holds else f"{line}\n{'':9}Suspect {finding.suspects}."


def _pace(run: Run, rows: int) -> str:
    """Scale the times to Table 1: the judges' by clips, and the others' by seconds of audio."""
    seconds, pairs = run.record["seconds"], run.pairs
    converting = sum(not s.anchor or s.name == "resynthesis" for s in run.systems.values())
    making = (seconds["convert"] + seconds["vocode"]) / (converting * pairs["source_seconds"].sum())
    judging = (seconds["asr"] + seconds["speaker"]) / run.record["clips"]["computed"]
    each, clips = making * MEAN_SOURCE_SECONDS + judging, rows * run.record["pairs"]["of"]
    minutes = each * clips / 60
    time = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{minutes:.0f} minutes"
    return (
        f"Pace: {each:.3f} s a clip. Table 1's {clips:,} clips will take about {time}, plus "
        "encoding and USCF's fit. A full run fills its batches better, and is faster as a rule."
    )
