"""The `statevc-bench` command, which run.py also is."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from statevc.compute.stopwatch import Stopwatch, stage
from statevc.io.errors import command
from statevc_bench.systems.errors import own_errors_unwrapped

if TYPE_CHECKING:
    from statevc_bench.results.run import Run
    from statevc_bench.run.setup import Setup

EXAMPLES = """\
examples:
  %(prog)s stack=embedded data=demo experiment=table1
  %(prog)s method=statevc sweep.lambda=0.5 pairs.limit=100
  %(prog)s method=knnvc 'sweep.lambda=[0,0.5,1]' data.root=LibriSpeech
  %(prog)s -m method=statevc,mklvc output_dir=outputs/two

--cfg prints every key with its value. docs/running.md explains them.
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Run voice-conversion systems on the StateVC paper's pairs, and score them.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
    add("-m", "--multirun", action="store_true", help="a run for each value in key=a,b")
    add("-c", "--cfg", nargs="?", const="job", choices=["job"], help="print the config and stop")
    add(
        "-cd",
        "--config-dir",
        type=Path,
        help="a folder with more configs, such as method/mine.yaml",
    )
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = _parser().parse_intermixed_args(argv)
    with own_errors_unwrapped(), command(), Stopwatch() as watch:
        with stage("load"):
            from statevc_bench.config.compose import Configs, expand
            from statevc_bench.config.setup import load_setup

            configs, runs = Configs(args.config_dir), expand(args.overrides, args.multirun)
            if args.cfg:
                print("\n".join(map(configs.as_yaml, runs)))
                return
            setups = [load_setup(run, configs) for run in runs]  # all are checked before one starts
            for setup in setups:
                setup.check_machine()
        folder, complete = setups[0].output_dir, True
        for number, setup in enumerate(setups):
            complete &= _run(setup, folder / str(number) if args.multirun else folder, watch)
    if not complete:
        sys.exit(1)


def _run(setup: Setup, folder: Path, watch: Stopwatch) -> bool:
    """Run each condition or seed. Return whether every pair of every system finished."""
    with stage("load"):
        from statevc_bench.report.robustness import ROBUSTNESS_FILES, write_robustness
        from statevc_bench.report.seeds import write_spread
        from statevc_bench.results.publishing import check_free

    if len(setup.conditions) > 1:
        check_free(folder, ROBUSTNESS_FILES)
    runs = [
        run
        for name, own in setup.by_condition().items()
        for run in _draws(own, folder / name, watch)
    ]
    if len(runs) > 1:
        print((write_spread if len(setup.seeds) > 1 else write_robustness)(runs, folder))
    return not any(run.summary["failed"].any() for run in runs)


def _draws(setup: Setup, folder: Path, watch: Stopwatch) -> list[Run]:
    """Run each seed under one condition, and print its tables."""
    with stage("load"):
        from statevc_bench.run.dry_run import describe_run
        from statevc_bench.run.export import export_pairs
        from statevc_bench.run.runner import Runner

    with Runner(setup) as runner:
        if setup.download_only and not setup.dry_run:
            runner.fetch()
            print(f"All is there: weights in {setup.runtime.models_dir}, and the corpus.")
            return []
        if setup.dry_run or not setup.systems:
            print(describe_run(runner, folder) if setup.dry_run else export_pairs(runner, folder))
            return []
        draws = []
        for seed in setup.seeds:
            own = folder / f"seed-{seed}" if len(setup.seeds) > 1 else folder
            run, text = runner.run(seed, own, watch)
            watch.restart()
            print(f"{text}\nWritten to {own}; open {own / 'report.html'}\n", flush=True)
            draws.append(run)
        return draws
