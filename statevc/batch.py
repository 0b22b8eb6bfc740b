"""`statevc convert`'s work: which outputs are due, and writing each with its diagnostics."""

import argparse
import dataclasses
import hashlib
import json
import logging
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from statevc.compute.cuda import has_usable_gpu
from statevc.compute.memory import keep_freed_memory
from statevc.compute.stopwatch import stage
from statevc.converter import Converter, Encoding
from statevc.features import FramePair
from statevc.io import audio
from statevc.io.errors import UserError
from statevc.io.files import replacing, sha256
from statevc.io.tasks import Task, diagnostics_in
from statevc.method import StateVC

log = logging.getLogger("statevc")


class Recipe:
    """What decides an output, as its diagnostics record it."""

    def __init__(self, args: argparse.Namespace, method: StateVC) -> None:
        self.method = method
        self.config = dataclasses.asdict(method) | {"gmm_init_params": "kmeans"}
        self.config["operator"] = self.config.pop("transform")
        self._models = {"stack": args.stack, "precision": args.precision}
        self._hash = cache(lambda path: sha256(path) if path.is_file() else None)

    def made_from(self, task: Task) -> dict[str, Any]:
        source, reference = map(self._hash, task.inputs)
        return self._models | {"source_sha256": source, "reference_sha256": reference}

    def is_due(self, task: Task) -> bool:
        """Whether the output is missing, or is ours and of other settings or recordings."""
        output, diagnostics = task.outputs
        if not output.is_file():
            return True
        if not (found := diagnostics_in(diagnostics)):
            return False
        before, now = found.get("made_from", {}), self.made_from(task)
        changed = any(value and before.get(key, value) != value for key, value in now.items())
        if found["config"] == self.config and not changed:
            return False
        if before and sha256(output) != before["output_sha256"]:
            raise UserError(
                f"{task.origin}{output}: has other settings but was edited; give --overwrite"
            )
        return True


class Batch:
    """Runs the tasks it was made for. A file is encoded once, and kept until its last use."""

    @stage("load")
    def __init__(self, args: argparse.Namespace, tasks: Sequence[Task], recipe: Recipe) -> None:
        keep_freed_memory()
        device = args.device
        if device.startswith("cuda") and not has_usable_gpu("cuda"):
            log.warning("warning: torch finds no GPU, so this runs on the CPU")
            device = "cpu"
        self._recipe = recipe
        self._converter = Converter(
            args.stack,
            recipe.method,
            models_dir=args.models_dir,
            device=device,
            precision=args.precision,
        )
        self._uses = Counter(path.resolve() for task in tasks for path in task.inputs)
        self._encoded: dict[Path, Encoding] = {}

    def run(self, task: Task) -> str:
        """Write the task's audio and diagnostics, and return the diagnostics."""
        pair = self._converter.pair(*self._take(task.inputs))
        samples, _ = self._converter.convert_pair(pair, task.output)
        output, diagnostics = task.outputs
        encoded = audio.encoded(output, audio.quantise(samples)[0])
        report = json.dumps(self._diagnostics(task, pair.frames, encoded), indent=2)
        # A row counts as done once its audio exists, so that goes first and comes last.
        with replacing(output) as new_audio, replacing(diagnostics) as new_diagnostics:
            new_audio.write_bytes(encoded)
            new_diagnostics.write_text(report + "\n", "utf-8")
            output.unlink(missing_ok=True)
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

    def _diagnostics(self, task: Task, pair: FramePair, encoded: bytes) -> dict[str, Any]:
        written = {"output_sha256": hashlib.sha256(encoded).hexdigest()}
        report: dict[str, Any] = {
            "source": task.source,
            "reference": task.reference,
            "output": task.output,
            "config": self._recipe.config,
            "statevc": self._recipe.method.diagnostics(pair),
            "made_from": self._recipe.made_from(task) | written,
        }
        if unreleased := self._converter.unreleased_weights:
            report["unreleased_weights"] = unreleased
        return report
