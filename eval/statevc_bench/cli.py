"""The `statevc-bench` command, which run.py also is."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from statevc.compute.stopwatch import Stopwatch, stage
from statevc.io.errors import command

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
    with command(), Stopwatch() as watch:
        with stage("load"):
            from statevc_bench.config.compose import Configs, jobs
            from statevc_bench.config.setup import load_config

            configs, overrides = Configs(args.config_dir), jobs(args.overrides, args.multirun)
            if args.cfg:
                from omegaconf import OmegaConf

                print("\n".join(OmegaConf.to_yaml(configs.run(job)) for job in overrides))
                return
            # Every job is checked before the first one starts.
            runs = [load_config(job, configs) for job in overrides]
            from statevc_bench.run.runs import run_all
        complete = run_all(runs, args.multirun, watch)
    if not complete:
        sys.exit(1)
