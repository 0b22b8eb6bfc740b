"""The `statevc` command. Its flags, manifest and diagnostics are those of the authors' release."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from statevc.batch import Batch, Recipe
from statevc.compute.runtime import Precision
from statevc.converter import BACKBONES
from statevc.io.errors import UserError, command
from statevc.io.manifest import read_manifest
from statevc.io.settings import checking
from statevc.io.tasks import Task, check_tasks
from statevc.method import Routing, StateVC, Transform
from statevc.weights.locate import home

NUMBERS = {
    "strength": "how far to convert, from 0 to 1",
    "cluster_dim": "feature dimensions that define the states",
    "k_max": "the most states",
    "n_min": "the fewest frames in a state",
    "m_min": "the least posterior mass for a state's own map",
    "smooth_window": "frames over which posteriors are smoothed; odd",
    "block_size": "dimensions per block, for --operator block",
    "eps": "added to variances, for --operator diagonal and block",
}


def _flag(setting: str) -> str:
    return setting.replace("_", "-")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="statevc", description="Voice conversion with StateVC.")
    about = "Convert one recording to the voice of another, or every row of a manifest."
    commands = parser.add_subparsers(dest="command", required=True)
    convert = commands.add_parser("convert", help=about, description=about)
    default = " (default: %(default)s)"

    add = convert.add_argument_group("one pair").add_argument
    add("--source", help="the recording to convert")
    add("--reference", help="a recording of the target voice")
    add("--output", help="the 16 kHz mono file to write")
    add("--diagnostics", help="the JSON file to write (default: the output, as .json)")

    add = convert.add_argument_group("many pairs").add_argument
    add("--manifest", type=Path, help="a table with the columns source, reference and output")
    add("--overwrite", action="store_true", help="redo the rows whose output exists")

    add = convert.add_argument_group("method").add_argument
    defaults = StateVC.__dataclass_fields__
    for flag, name, choices in (
        ("operator", "transform", Transform),
        ("routing", "routing", Routing),
    ):
        add(f"--{flag}", choices=get_args(choices), default=defaults[name].default, help=default)
    for name, meaning in NUMBERS.items():
        value = defaults[name].default
        add(f"--{_flag(name)}", type=type(value), default=value, help=meaning + default)

    add = convert.add_argument_group("models").add_argument
    add("--stack", choices=BACKBONES, default="paper", help="embedded needs no download" + default)
    add("--models-dir", type=Path, default=home() / "models", help="the weights" + default)
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N" + default)
    add("--precision", choices=get_args(Precision), default="auto", help=default)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    with command():
        with checking("--", _flag):
            numbers = {name: getattr(args, name) for name in NUMBERS}
            method = StateVC(transform=args.operator, routing=args.routing, **numbers)
        pair = (args.source, args.reference, args.output)
        if args.manifest and not any((*pair, args.diagnostics)):
            _convert_manifest(args, method)
        elif all(pair) and not args.manifest:
            task = Task(args.source, args.reference, args.output, args.diagnostics)
            check_tasks([task], task.inputs)
            print(Batch(args, [task], Recipe(args, method)).run(task))
        else:
            raise UserError("give --source, --reference and --output, or else only --manifest")


def _convert_manifest(args: argparse.Namespace, method: StateVC) -> None:
    rows = read_manifest(args.manifest, ("source", "reference", "output"))
    tasks = [Task(**row.cells, origin=f"{args.manifest}, line {row.line}: ") for row in rows]
    # A row that repeats an earlier one finds its output there.
    first = {(task.inputs, task.outputs): task for task in reversed(tasks)}
    recipe = Recipe(args, method)
    due = [
        task
        for task in tasks
        if first[task.inputs, task.outputs] is task and (args.overwrite or recipe.is_due(task))
    ]
    check_tasks(due, [args.manifest, *(path for task in tasks for path in task.inputs)])
    batch, pending = Batch(args, due, recipe) if due else None, set(due)
    for i, task in enumerate(tasks, 1):
        if batch is None or task not in pending:
            print(f"[{i}/{len(tasks)}] skip existing: {task.output}", flush=True)
            continue
        print(f"[{i}/{len(tasks)}] {task.source} -> {task.reference} -> {task.output}", flush=True)
        try:
            batch.run(task)
        except UserError as error:
            raise UserError(f"{task.origin}{error}") from None
