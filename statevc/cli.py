"""The `statevc` command. Its flags, manifest and diagnostics are those of the authors' release."""

import argparse
import dataclasses
import json
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from statevc.compute.memory import keep_freed_memory
from statevc.compute.runtime import Precision
from statevc.compute.stopwatch import stage
from statevc.converter import BACKBONES, Converter, Encoding
from statevc.features import FramePair
from statevc.io import audio
from statevc.io.errors import UserError, command
from statevc.io.files import replacing
from statevc.io.manifest import read_manifest
from statevc.io.settings import checking
from statevc.io.tasks import Task, check_tasks
from statevc.method import Routing, StateVC, Transform
from statevc.weights.locate import home

log = logging.getLogger("statevc")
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
            print(_Batch(args, [task], method).run(task))
        else:
            raise UserError("give --source, --reference and --output, or else only --manifest")


def _convert_manifest(args: argparse.Namespace, method: StateVC) -> None:
    rows = read_manifest(args.manifest, ("source", "reference", "output"))
    tasks = [Task(**row.cells, origin=f"{args.manifest}, line {row.line}: ") for row in rows]
    # A row that repeats an earlier one finds its output there.
    first = {(task.inputs, task.outputs): task for task in reversed(tasks)}
    due = [
        task
        for task in tasks
        if first[task.inputs, task.outputs] is task
        and (args.overwrite or not task.outputs[0].is_file())
    ]
    check_tasks(due, [args.manifest, *(path for task in tasks for path in task.inputs)])
    batch, pending = _Batch(args, due, method) if due else None, set(due)
    for i, task in enumerate(tasks, 1):
        if batch is None or task not in pending:
            print(f"[{i}/{len(tasks)}] skip existing: {task.output}", flush=True)
            continue
        print(f"[{i}/{len(tasks)}] {task.source} -> {task.reference} -> {task.output}", flush=True)
        try:
            batch.run(task)
        except UserError as error:
            raise UserError(f"{task.origin}{error}") from None


class _Batch:
    """Runs the tasks it was made for. A file is encoded once, and kept until its last use."""

    @stage("load")
    def __init__(self, args: argparse.Namespace, tasks: Sequence[Task], method: StateVC) -> None:
        import torch

        keep_freed_memory()
        device = args.device
        if device.startswith("cuda") and not torch.cuda.is_available():
            log.warning("warning: torch finds no GPU, so this runs on the CPU")
            device = "cpu"
        self._method = method
        self._converter = Converter(
            args.stack, method, models_dir=args.models_dir, device=device, precision=args.precision
        )
        self._uses = Counter(path.resolve() for task in tasks for path in task.inputs)
        self._encoded: dict[Path, Encoding] = {}

    def run(self, task: Task) -> str:
        """Write the task's audio and diagnostics, and return the diagnostics."""
        pair = self._converter.pair(*self._take(task.inputs))
        samples, _ = self._converter.convert_pair(pair)
        report = json.dumps(self._diagnostics(task, pair.frames), indent=2)
        output, diagnostics = task.outputs
        # The audio goes last: a manifest row counts as done once its audio exists.
        with replacing(diagnostics) as partial:
            partial.write_text(report + "\n", "utf-8")
        audio.write(output, audio.quantise(samples)[0])
        return report

    def _take(self, paths: Sequence[Path]) -> list[Encoding]:
        keys = [path.resolve() for path in paths]
        new = {key: path for key, path in zip(keys, paths, strict=True) if key not in self._encoded}
        encoded = self._converter.encode_all([*new.values()])
        self._encoded.update(zip(new, encoded, strict=True))
        taken = [self._encoded[key] for key in keys]
        for key in keys:
            self._uses[key] -= 1
            if not self._uses[key]:
                del self._encoded[key]
        return taken

    def _diagnostics(self, task: Task, pair: FramePair) -> dict[str, Any]:
        config = dataclasses.asdict(self._method)
        config["operator"] = config.pop("transform")
        report: dict[str, Any] = {
            "source": task.source,
            "reference": task.reference,
            "output": task.output,
            "config": config | {"gmm_init_params": "kmeans"},
            "statevc": self._method.diagnostics(pair),
        }
        if unreleased := self._converter.unreleased_weights:
            report["unreleased_weights"] = unreleased
        return report
