"""Converting audio files with StateVC."""

import dataclasses
import json
import logging
from collections import Counter
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statevc.backbones.base import Backbone, Conversion, Encoded
from statevc.compute.runtime import Runtime
from statevc.features import FramePair
from statevc.io import audio
from statevc.io.errors import UserError, raise_all
from statevc.io.files import replacing
from statevc.io.manifest import named_file
from statevc.method import StateVC
from statevc.weights.locate import fetch_weights, unreleased, warn_of_unreleased

log = logging.getLogger("statevc")


@dataclass(frozen=True)
class Task:
    """One conversion, with its paths as the user gave them."""

    source: str
    reference: str
    output: str
    diagnostics: str | None = None
    origin: str = ""  # the manifest and line, as the start of a message

    @property
    def inputs(self) -> tuple[Path, Path]:
        return named_file(self.source), named_file(self.reference)

    @property
    def outputs(self) -> tuple[Path, Path]:
        """The audio and its diagnostics."""
        output = Path(self.output).expanduser()
        beside = output.parent / f"{output.stem}.json"
        return output, Path(self.diagnostics).expanduser() if self.diagnostics else beside


def _identity(path: Path) -> Hashable:
    """The same value for every name of one file, through links too."""
    path = path.resolve()  # first, because `new/../a.wav` doesn't exist until `new` is made
    if not path.exists():
        return path
    status = path.stat()
    return status.st_dev, status.st_ino


def check_tasks(tasks: Sequence[Task], inputs: Sequence[Path]) -> None:
    """Report every unreadable input, and every output that would replace one of `inputs`."""
    problems = []
    protected = {_identity(path) for path in set(inputs)}
    written: set[Hashable] = set()
    checked: set[Path] = set()
    for task in tasks:
        try:
            for path in task.inputs:
                if path not in checked:
                    checked.add(path)
                    audio.check(path)
            audio.output_format(task.outputs[0])
            for path in task.outputs:
                if _identity(path) in protected:
                    raise UserError(f"{path}: is an input, and inputs are never overwritten")
                if _identity(path) in written:
                    raise UserError(f"{path}: would be written twice")
                if path.is_dir():
                    raise UserError(f"{path}: is a folder")
                written.add(_identity(path))
        except UserError as error:
            problems.append(f"{task.origin}{error}")
    raise_all(problems)


class Converter:
    """Runs the tasks it was made for. A file is encoded once, and kept until its last use."""

    def __init__(
        self, tasks: Sequence[Task], method: StateVC, backbone: Backbone, runtime: Runtime
    ) -> None:
        self._method, self._runtime = method, runtime
        needed = (*backbone.encoder.weights, *backbone.vocoder.weights)
        fetch_weights(needed, runtime.models_dir)
        with ThreadPoolExecutor(1) as pool:  # 1.3 GB are hashed while the libraries are imported
            hashing = pool.map(lambda weights: weights.describe(runtime.models_dir), needed)
            self._encode = backbone.encoder.load(runtime)
            self._vocode = backbone.vocoder.load(runtime)
        found = list(hashing)
        warn_of_unreleased(found)
        self._unreleased = unreleased(found)
        self._uses = Counter(path.resolve() for task in tasks for path in task.inputs)
        self._encoded: dict[Path, Encoded] = {}

    def run(self, task: Task) -> str:
        """Write the task's audio and diagnostics, and return the diagnostics."""
        import torch

        source, reference = self._take(task.inputs)
        device = self._runtime.device
        pair = FramePair(*(torch.tensor(e["features"], device=device) for e in (source, reference)))
        features = self._method.apply(pair)
        strength = self._method.effective_strength
        (wave,) = self._vocode([Conversion(features, source, reference, strength)])
        pcm, clipped = audio.quantise(wave)
        if clipped:
            log.warning("warning: %s: %d samples were clipped at full scale", task.output, clipped)
        report = json.dumps(self._diagnostics(task, pair), indent=2)
        output, diagnostics = task.outputs
        # The audio goes last: a manifest row counts as done once its audio exists.
        with replacing(diagnostics) as partial:
            partial.write_text(report + "\n", "utf-8")
        audio.write(output, pcm)
        return report

    def _take(self, paths: Sequence[Path]) -> list[Encoded]:
        keys = [path.resolve() for path in paths]
        new = {key: path for key, path in zip(keys, paths, strict=True) if key not in self._encoded}
        encoded = self._encode([audio.read(path) for path in new.values()])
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
        report = {
            "source": task.source,
            "reference": task.reference,
            "output": task.output,
            "config": config | {"gmm_init_params": "kmeans"},
            "statevc": self._method.diagnostics(pair),
        }
        return report | ({"unreleased_weights": self._unreleased} if self._unreleased else {})
