"""The `statevc-report` command: rebuild a run's tables, figures and page, or join several runs."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from statevc.io.errors import UserError, command


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="statevc-report",
        description="Rebuild a finished run's tables, figures and report.html from its saved "
        "scores, or join several runs into one. No model is loaded.",
    )
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's output_dir")
    parser.add_argument("--output", type=Path, help="the folder for the joined runs")
    parser.add_argument("--compare-to", metavar="SYSTEM", help="take differences against this one")
    args = parser.parse_args(argv)
    with command():
        from statevc_bench.report.build import write_report
        from statevc_bench.results.join import join
        from statevc_bench.results.run import Run

        runs = [Run.load(folder) for folder in args.runs]
        if args.output:
            text = write_report(join(runs, args.output, args.compare_to))
        elif len(runs) > 1:
            raise UserError("give --output FOLDER for the joined runs")
        else:
            runs[0].record["compare_to"] = args.compare_to or runs[0].record["compare_to"]
            text = write_report(runs[0])
        print(f"{text}\nOpen {(args.output or args.runs[0]) / 'report.html'}")
