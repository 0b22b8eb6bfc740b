"""What one process works with: the store, loaded models, and the identity of each input."""

import dataclasses
import gc
import inspect
import os
import platform
import secrets
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from statevc.backbones.base import Backbone
from statevc.compute.runtime import AnyModel, Arithmetic, Model, Runtime
from statevc.compute.stopwatch import stage
from statevc.io import audio
from statevc.io.audio import Wave
from statevc.io.errors import UserError
from statevc.io.files import sha256
from statevc.weights.locate import Found, Weights
from statevc_bench.corpora import recordings
from statevc_bench.corpora.pairs import Utterance
from statevc_bench.corpora.recordings import Recording
from statevc_bench.judges.own import OwnJudge
from statevc_bench.run.own_code import Sessions
from statevc_bench.store import keys
from statevc_bench.store.segments import Store, logs_folder
from statevc_bench.systems.own import OwnCode, code_of


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """What a workspace's keys stand for, so that a worker can't file other results under them."""

    identities: dict[object, str]
    file_digests: dict[Path, str]
    attempts: dict[OwnCode, str]
    logs: Path


class Workspace:
    def __init__(self, store: Store, runtime: Runtime, backbone: Backbone) -> None:
        self.store, self.runtime, self.backbone = store, runtime, backbone
        self.worker_hardware: dict[str, Any] = {}  # where other processes did the work
        self.attempts: dict[OwnCode, str] = {}  # see attempts.py
        name = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(4)}"
        self.sessions = Sessions(logs_folder(store.folder.parent).absolute() / name)
        self._identities: dict[object, str] = {}
        self._file_digests: dict[Path, str] = {}
        self._readable: set[Recording] = set()
        self._digests: dict[Recording, str] = {}
        self._loaded: dict[AnyModel, Callable[[Sequence[Any]], list[Any]] | Exception] = {}

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.store.close()
        finally:
            self.sessions.close()

    def begin(self, code: OwnCode, attempt: str) -> None:
        """File the results of a user's code under this attempt from now on."""
        self.attempts[code] = attempt
        self._identities = {p: own for p, own in self._identities.items() if code_of(p) != code}

    def snapshot(self) -> Snapshot:
        return Snapshot(self._identities, self._file_digests, self.attempts, self.sessions.logs)

    def adopt(self, snapshot: Snapshot) -> None:
        """Take over another process's view of the files, if code and weights are still the same."""
        self._file_digests = dict(snapshot.file_digests)
        self.attempts, self.sessions = snapshot.attempts, Sessions(snapshot.logs)
        for part, identity in snapshot.identities.items():
            if self.identity(part) != identity:
                name = type(part).__name__
                raise UserError(f"{name}'s code, libraries or weights differ from the submitter's")

    def identity(self, part: Any) -> str:
        """Hash a model or method: its class, settings, code, weights and precision."""
        if isinstance(part, OwnJudge):  # one for each pair, so not worth remembering
            heard = self.digest(part.source), self.digest(part.reference)
            return keys.key(self.attempts[part.code], heard, part.text)
        if part not in self._identities:
            is_model = isinstance(part, Model)
            self._identities[part] = keys.key(
                type(part).__qualname__,
                keys.settings(part),
                keys.code(Path(inspect.getfile(type(part)))),
                [self.weights(weights)["sha256"] for weights in part.weights] if is_model else [],
                (code := code_of(part)) and self.attempts[code],
                is_model and part.arithmetic(self.runtime),
            )
        return self._identities[part]

    def local_arithmetic(self) -> Arithmetic:
        """What `precision` comes to here. It is remembered, since asking imports torch."""
        driver = Path("/proc/driver/nvidia/version")
        key = keys.key(
            *(
                "arithmetic",
                self.runtime.precision,
                platform.node(),
                self.runtime.hardware(used=False),
                keys.version("torch"),
            ),
            *(self.runtime.requested_device, os.environ.get("CUDA_VISIBLE_DEVICES")),
            *(
                sorted(map(str, Path("/dev").glob("nvidia*"))),
                driver.exists() and driver.read_text(),
            ),
        )
        if key not in self.store:
            self.store.put(key, self.runtime.arithmetic)
        arithmetic: Arithmetic = self.store.get(key)
        return arithmetic

    def fingerprint(self, utterance: Utterance) -> str:
        """What pairs.tsv says of a recording's content; empty if it can't be read."""
        try:
            key = keys.key("fingerprint", self.digest(Recording.of(utterance)))
            if key not in self.store:
                self.store.put(key, recordings.fingerprint(utterance.path))
        except UserError:
            return ""
        return str(self.store.get(key))

    def weights(self, weights: Weights) -> Found:
        return weights.describe(self.runtime.models_dir, self._remembered_hash)

    def _remembered_hash(self, path: Path) -> str:
        """A large file's hash, which the store keeps for as long as the file is untouched."""
        s = path.stat()
        key = keys.key(
            "file", str(path.resolve()), s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns
        )
        if (digest := self.store.get(key)) is None:
            digest = sha256(path)
            self.store.put(key, digest)
        return str(digest)

    def digest(self, recording: Recording) -> str:
        """Hash a recording by its files' content, and by the code that reads them."""
        if recording not in self._digests:
            for path in recording.files:
                if path not in self._file_digests:
                    self._file_digests[path] = _hash_file(path)
            self._digests[recording] = keys.key(
                [self._file_digests[path] for path in recording.files],
                recording.samples,
                recording.noise and (recording.noise.starts, recording.noise.snr),
                keys.code(Path(audio.__file__)),
                keys.own_code(Path(recordings.__file__)),
            )
        return self._digests[recording]

    def content_seed(self, *parts: Recording) -> int:
        """A seed from the recordings alone, which no change of code or version moves."""
        return int(
            keys.key([([self._file_digests[p] for p in r.paths], r.samples) for r in parts]), 16
        )

    def read(self, recording: Recording, may_be_silent: bool = False) -> Wave:
        self.digest(recording)
        wave = recording.read(may_be_silent)
        self._check_unchanged(recording)
        return wave

    def check_readable(self, recording: Recording) -> None:
        """Raise what `read` would, for a recording that other code is going to read."""
        if recording not in self._readable:
            self.read(recording)
            self._readable.add(recording)
        self._check_unchanged(recording)

    def _check_unchanged(self, recording: Recording) -> None:
        """Make sure that a recording is still the one that its keys stand for."""
        for path in recording.files:
            if _hash_file(path) != self._file_digests[path]:
                raise UserError(f"{path}: changed during the run")

    def load(self, model: AnyModel) -> Callable[[Sequence[Any]], list[Any]]:
        """Load a model on first use. One that fails to load raises the same error every time."""
        if model not in self._loaded:
            with stage("load"):
                try:
                    self._loaded[model] = model.load(self.runtime)
                except Exception as error:
                    self._loaded[model] = error
        loaded = self._loaded[model]
        if isinstance(loaded, Exception):
            raise loaded
        return loaded

    def unload_all(self) -> None:
        for model in list(self._loaded):
            self.unload(model)

    def unload(self, model: AnyModel) -> None:
        if not isinstance(self._loaded.get(model), Exception):
            self._loaded.pop(model, None)
            gc.collect()  # networks hold reference cycles


def _hash_file(path: Path) -> str:
    try:
        return sha256(path)
    except OSError as error:
        raise UserError(f"{path}: {(error.strerror or 'not readable').lower()}") from None
