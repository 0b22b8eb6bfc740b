"""The `statevc-report` command: a run's tables, figures and pages, from its saved scores."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from statevc.io.errors import UserError, command

if TYPE_CHECKING:
    from statevc_bench.results.run import Run

_SAMPLES = ("pairs", "systems", "seed", "title", "credit")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="statevc-report",
        description="Rebuild a finished run's tables, figures and report.html from its saved "
        "scores, join several runs into one, or make a page of audio samples. Runs with different "
        "conditions are plotted against those. No model is loaded.",
    )
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="a run's output_dir")
    add("--output", type=Path, metavar="FOLDER", help="for the joined runs, or a copy of one")
    add("--compare-to", metavar="SYSTEM", help="take differences against this one")
    add("--layout", type=Path, metavar="FILE", help="your own tables and figures, in YAML")
    add = parser.add_argument_group("a page of audio samples").add_argument
    add("--samples", type=Path, metavar="FOLDER", help="write the page into this new folder")
    add("--pairs", nargs="+", metavar="PAIR", help="how many to draw (default: 10), or their names")
    add("--systems", nargs="+", metavar="SYSTEM", help="(default: those of the first table)")
    add("--seed", type=int, help="for the draw (default: 0)")
    add("--title", metavar="TEXT", help="(default: Audio samples)")
    add("--credit", metavar="TEXT", help="your corpus's source and licence")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    with command():
        from statevc_bench.report.departures import levels
        from statevc_bench.report.robustness import write_robustness
        from statevc_bench.report.samples import check_new
        from statevc_bench.results.run import Run

        if args.samples:
            check_new(args.samples)
        elif wish := next(iter(_wishes(args)), None):
            raise UserError(f"--{wish} is for the samples page; give --samples FOLDER")
        if len(args.runs) > 1 and not args.output:
            raise UserError("give --output FOLDER for the joined runs")
        runs = [Run.load(folder) for folder in args.runs]
        if all(levels(run.record) == levels(runs[0].record) for run in runs):
            _report(runs, args)
        elif args.layout or args.samples or args.compare_to:
            raise UserError(
                "runs with different conditions make a robustness plot, which takes no --layout, "
                "--samples or --compare-to"
            )
        else:
            print(write_robustness(runs, args.output))


def _wishes(args: argparse.Namespace) -> dict[str, Any]:
    return {key: own for key in _SAMPLES if (own := getattr(args, key)) is not None}


def _report(runs: list["Run"], args: argparse.Namespace) -> None:
    from statevc_bench.report.analysis import Analysis
    from statevc_bench.report.build import write_report
    from statevc_bench.report.samples import Wishes, write_samples
    from statevc_bench.results.arranging import arrange
    from statevc_bench.results.join import join
    from statevc_bench.results.layout_file import read_layout

    layout = args.layout and read_layout(args.layout)
    run = join(runs, args.output, args.compare_to) if args.output else runs[0]
    run.record["compare_to"] = args.compare_to or run.record["compare_to"]
    outputs = arrange(run, layout, args.layout) if layout else None
    if args.output or not args.samples:
        print(f"{write_report(run, outputs)}\nOpen {run.folder / 'report.html'}")
    if args.samples:
        about = write_samples(Analysis(run, outputs), args.samples, Wishes(**_wishes(args)))
        print(f"{about}. Open {args.samples / 'index.html'}")
