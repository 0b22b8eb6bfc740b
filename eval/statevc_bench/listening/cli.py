"""The `statevc-listen` command."""

import argparse
import importlib.util
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from statevc.io.errors import UserError, command, raise_all
from statevc.io.wording import counted

EXTRA = ("flask", "pyloudnorm", "waitress")
PORT = 8000
THREADS = 16
ANSWER_SECONDS = 3  # our guess, for choosing and saving


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} should be a whole number from 1")
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} should be a whole number from 0 to 65535")
    return int(text)


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or set(text) & set("?# "):
        raise argparse.ArgumentTypeError(f"{text} should look like https://listen.example.org")
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="statevc-listen", description="Run the paper's listening test."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    default = " (default: %(default)s)"

    def subcommand(name: str, about: str, *folders: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=about, description=about)
        for folder in folders:
            meaning = {"run": "a finished run's output_dir", "test": "the test's folder"}[folder]
            own.add_argument(folder, type=Path, metavar=folder.upper(), help=meaning)
        return own

    add = subcommand("create", "make a test from a run", "run", "test").add_argument
    add("--pairs", type=_positive, default=40, help="pairs to rate" + default)
    add("--listeners", type=_positive, default=20, help="links to make" + default)
    add("--seed", type=int, default=0, help="for the choice of pairs" + default)
    add("--systems", nargs="+", default=(), help="(default: those of the run's first table)")
    add("--set", nargs="+", default=(), metavar="KEY=VALUE", help="overrides for remaking audio")

    add = subcommand("serve", "serve a test, and print its links", "test").add_argument
    add("--host", default="127.0.0.1", help="the address to listen on" + default)
    add("--port", type=_port, default=PORT, help="0 for any free one" + default)

    add = subcommand("links", "print the listeners' personal links", "test").add_argument
    here = f"http://127.0.0.1:{PORT}"
    add("--url", type=_url, default=here, help="where listeners reach it" + default)
    add("--add", type=_positive, metavar="N", help="make N more first")

    subcommand("status", "show each listener's progress", "test")
    subcommand("export", "write every rating as CSV", "test").add_argument(
        "file", type=Path, metavar="CSV"
    )
    add = subcommand(
        "report", "put the ratings in the run's tables and report", "test"
    ).add_argument
    add("--run", type=Path, help="the run's folder, if it has moved")
    add("--replace", action="store_true", help="change scores that the run already has")

    add = subcommand("import", "put ratings from elsewhere in a run's tables", "run").add_argument
    add("file", type=Path, metavar="CSV", help="listener, system, source, reference, scale, score")
    add("--study", default="imported", help="keeps these listeners apart from others" + default)
    add("--replace", action="store_true", help="change scores that the run already has")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    with command():
        if args.command in ("create", "serve") and not all(map(importlib.util.find_spec, EXTRA)):
            raise UserError(
                "the listening test needs the extra `listen`: make install-listen in the "
                f"checkout, or pip install {' '.join(EXTRA)}"
            )
        commands = {"create": _create, "serve": _serve, "links": _links, "status": _status}
        commands |= {"export": _export, "report": _report, "import": _import}
        commands[args.command](args)


def _create(args: argparse.Namespace) -> None:
    from statevc_bench.listening.create import create

    study = create(
        args.run, args.test, args.pairs, args.listeners, args.seed, args.systems, args.set
    )
    pairs, trials, minutes = study.size()
    sitting = math.ceil(minutes + trials * ANSWER_SECONDS / 60)
    print(
        f"{args.test}: {counted(pairs, 'pair')} and {counted(args.listeners, 'listener')}. "
        f"Each has {trials} trials, with {minutes:.1f} minutes of audio: about "
        f"{counted(sitting, 'minute')} with answering.\n"
        f"Start it with: statevc-listen serve {args.test}"
    )


def _print_links(tokens: dict[int, str], url: str) -> None:
    print(
        "\n".join(f"{id}\t{url.rstrip('/')}/t/{token}" for id, token in tokens.items()), flush=True
    )


def _serve(args: argparse.Namespace) -> None:
    import waitress.server

    from statevc_bench.listening.server import make_app
    from statevc_bench.listening.study import Study

    study = Study(args.test)
    raise_all([f"{path}: no such file" for path in study.missing_clips()])
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is no fault
    try:
        server = waitress.server.create_server(
            make_app(study),
            host=args.host,
            port=args.port,
            threads=THREADS,
            connection_limit=900,
            max_request_body_size=4096,
        )
    except (OSError, ValueError) as error:
        raise UserError(f"can't listen on {args.host}, port {args.port}: {error}") from None
    host = f"[{args.host.strip('[]')}]" if ":" in args.host else args.host
    _print_links(study.tokens(), f"http://{host}:{getattr(server, 'effective_port', args.port)}")
    print(
        "Send each listener one link. Ctrl-C stops the server; every rating is saved.", flush=True
    )
    server.run()


def _links(args: argparse.Namespace) -> None:
    from statevc_bench.listening.study import Study

    study = Study(args.test)
    study.add_listeners(args.add or 0)
    _print_links(study.tokens(), args.url)


def _status(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    from statevc_bench.listening.study import Study
    from statevc_bench.results.ratings import RULE

    study = Study(args.test)
    counted = study.ratings().groupby("listener")["counted"].first()
    verdicts = {1: "counted", 0: "left out", None: ""}
    rows = [
        (listener, f"{done} of {total}", verdicts[counted.get(str(listener))])
        for listener, done, total in study.progress().to_numpy()
    ]
    print(tabulate(rows, ["Listener", "Trials", "Attention rule"]), RULE, sep="\n\n")


def _export(args: argparse.Namespace) -> None:
    from statevc_bench.listening.study import Study
    from statevc_bench.results.tabular import write_table

    ratings = Study(args.test).ratings()
    if args.file.exists():
        raise UserError(f"{args.file}: already exists; give a new name")
    write_table(ratings, args.file)
    print(f"{args.file}: {counted(len(ratings), 'rating')}")


def _report(args: argparse.Namespace) -> None:
    from statevc_bench.listening.study import Study
    from statevc_bench.report.build import write_report
    from statevc_bench.results.carrying import carried
    from statevc_bench.results.ratings import add_ratings
    from statevc_bench.results.run import Run
    from statevc_bench.scores.opinions import REAL_SPEECH

    study = Study(args.test)
    results = Run.load(args.run or Path(study.about["run"]))
    if (ratings := study.ratings()).empty:
        raise UserError(f"{args.test}: has no ratings yet")
    kept = carried(ratings, study.origin(results.folder), results)
    if set(kept["system"]) <= {*REAL_SPEECH} < {*REAL_SPEECH, *ratings["system"]}:
        raise UserError(f"{results.folder}: has none of the rated conversions; give --run")
    if left := len(ratings) - len(kept):
        cause = f"{counted(left, 'rating')} of {len(ratings):,} are of audio that it doesn't have"
        logging.getLogger("statevc").warning("warning: %s: %s", results.folder, cause)
    advice = "Was the test restored from a backup? To take its scores, give --replace."
    add_ratings(results, kept, args.replace, advice)
    print(write_report(results))


def _import(args: argparse.Namespace) -> None:
    from statevc_bench.report.build import write_report
    from statevc_bench.results.ratings import add_ratings, read_ratings
    from statevc_bench.results.run import Run

    results = Run.load(args.run)
    advice = "If these are other people, give --study NAME; to correct the scores, give --replace."
    add_ratings(results, read_ratings(args.file, results, args.study), args.replace, advice)
    print(write_report(results))
