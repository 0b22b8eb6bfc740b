"""Imports a user's class and calls it, in a process of its own.

This file runs in the user's environment, so it needs only Python 3.8 and NumPy, and torch for a
method on features. Messages are plain Python values, which every version pickles alike. They go
through a socket, so the class may print what it likes.
"""

from __future__ import annotations

import contextlib
import dataclasses
import difflib
import faulthandler
import hashlib
import importlib
import importlib.metadata
import importlib.util
import inspect
import os
import pickle
import platform
import random
import re
import signal
import sys
import sysconfig
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

ENTRY_POINTS = ("convert_audio", "score", "__call__")
_STDLIB = sysconfig.get_path("stdlib") + os.sep


class Misuse(Exception):
    """The class is not as the docs ask. There is no line to point at."""


def is_users(file: str) -> bool:
    """Whether a file is neither Python's, nor an installed library's, nor this one."""
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not (installed or file.startswith((_STDLIB, "<")) or file == __file__)


def packed(value: Any) -> Any:
    """Copy a value into plain types, so that a buffer that its owner reuses changes nothing."""
    if hasattr(value, "detach"):  # a tensor, perhaps of a 16-bit type that NumPy lacks
        value = value.detach().cpu()
        value = (value.float() if value.is_floating_point() else value).numpy()
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biuf":
        if value.ndim:
            return {"dtype": value.dtype.str, "shape": value.shape, "bytes": value.tobytes()}
        return value.item()
    if isinstance(value, (tuple, list)):
        return tuple(map(packed, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if type(value) in (str, int, float, bool, type(None)):
        return value
    return {"other": type(value).__name__}


def unpacked(value: Any) -> Any:
    if isinstance(value, dict) and "bytes" in value:
        return np.frombuffer(value["bytes"], value["dtype"]).reshape(value["shape"]).copy()
    return tuple(map(unpacked, value)) if isinstance(value, tuple) else value


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed % 2**32)


def _import_file(file: Path) -> Any:
    """Import a file as a part of its package, so that its relative imports work."""
    dots = re.findall(rb"^\s*from (\.+)", file.read_bytes(), re.MULTILINE)
    depth = max(map(len, dots), default=0)  # how many folders above it are packages
    while (file.parents[depth] / "__init__.py").is_file():
        depth += 1
    root = file.parents[depth]
    sys.path.insert(0, str(root))
    sys.path.append(str(file.parent))
    name = ".".join(file.with_suffix("").relative_to(root).parts)
    if name.endswith(".__init__"):
        name = name[: -len(".__init__")]
    if not depth and (name in sys.modules or "." in name):  # `random.py`, or `model.v2.py`
        spec = importlib.util.spec_from_file_location("users_method", file)
        assert spec
        assert spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    return importlib.import_module(name)


def _defaults(cls: Any) -> dict[str, Any]:
    """The constructor's arguments. `...` stands for one that must be given."""
    if dataclasses.is_dataclass(cls):  # whose signature pydantic may leave as a base class's
        found = {
            own.name: own.default_factory() if callable(own.default_factory) else own.default
            for own in dataclasses.fields(cls)
            if own.init
        }
    elif cls.__init__ is object.__init__:
        found = {}
    else:
        found = {
            own.name: own.default
            for own in list(inspect.signature(cls.__init__).parameters.values())[1:]
            if own.kind in (own.POSITIONAL_OR_KEYWORD, own.KEYWORD_ONLY)
        }
    return {name: _plain(value) for name, value in found.items()}


def _plain(value: Any) -> Any:
    if value is inspect.Parameter.empty or value is dataclasses.MISSING:
        return ...
    if isinstance(value, (list, tuple)):
        return [_plain(own) for own in value]
    if isinstance(value, dict):
        return {str(key): _plain(own) for key, own in value.items()}
    plain = packed(value)
    return type(value).__name__ if isinstance(plain, dict) else plain


class Host:
    """Holds one object of the user's. Its public methods are the requests that a worker takes."""

    def __init__(self, instance: Any = None) -> None:
        self._instance, self._cls = instance, type(instance)
        self._known = set(sys.modules)
        self._modules: dict[str, str] = {}

    def load(self, target: str) -> None:
        where, _, name = target.rpartition(":")
        sys.path.insert(0, str(Path.cwd()))
        importlib.invalidate_caches()
        is_file = where.endswith(".py")
        module = _import_file(Path(where)) if is_file else importlib.import_module(where)
        classes = {key: own for key, own in vars(module).items() if inspect.isclass(own)}
        if name not in classes:
            close = difflib.get_close_matches(name, classes, n=1)
            guess = f" Did you mean {close[0]}?" if close else ""
            raise Misuse(
                f"{where} has no class {name}.{guess} Valid: {', '.join(classes) or 'none'}"
            )
        self._cls, self._file = classes[name], module.__file__

    def describe(self) -> dict[str, Any]:
        cls = self._cls
        versions = {own.metadata["Name"]: own.version for own in importlib.metadata.distributions()}
        return {
            "entry_points": [name for name in ENTRY_POINTS if name in dir(cls)],
            "defaults": _defaults(cls),
            "judge": {key: _plain(getattr(cls, key, None)) for key in ("name", "higher_is_better")},
            "file": self._file,
            "versions": {
                "python": platform.python_version(),
                **dict(sorted(versions.items(), key=str)),
            },
        }

    def construct(self, arguments: dict[str, Any]) -> None:
        _seed(0)
        self._instance = self._cls(**arguments)

    def inputs(self) -> tuple[Any, bool]:
        """The rate at which it wants its audio, and whether it wants files instead."""
        rate = packed(getattr(self._instance, "input_rate", 16_000))
        return rate, bool(getattr(self._instance, "takes_paths", False))

    def convert_features(self, seed: int, device: str, *sides: Any) -> tuple[Any, Any]:
        import torch

        source, reference = (torch.from_numpy(side).to(device) for side in unpacked(sides))
        _seed(seed)
        converted = packed(self._instance(source, reference))
        return converted, packed(getattr(self._instance, "effective_strength", None))

    def convert_audio(self, seed: int, *sides: Any) -> Any:
        _seed(seed)
        result = packed(self._instance.convert_audio(*unpacked(sides)))
        return str(Path(result).absolute()) if isinstance(result, str) else result

    def score(self, seed: int, *inputs: Any) -> Any:
        _seed(seed)
        return packed(self._instance.score(*unpacked(inputs)))

    def modules(self) -> dict[str, str]:
        """The hash of each of the user's files that has been imported so far."""
        for name in sys.modules.keys() - self._known:
            self._known.add(name)
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if isinstance(file, str) and is_users(file):
                with contextlib.suppress(OSError):
                    digest = hashlib.sha256(Path(file).read_bytes()).hexdigest()
                    self._modules[str(Path(file).absolute())] = digest
        return self._modules


def explain(error: BaseException) -> str:
    """One line: the user's innermost file and line, and the error."""
    if isinstance(error, Misuse):
        return str(error)
    places = [(own.filename, own.lineno) for own in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    # An installed method has no frame of the user's, and our own package may be an editable one.
    ours = re.compile(r"[/\\]statevc(_baselines)?[/\\](\w+[/\\])?\w+\.py$")
    theirs = [place for place in places if is_users(place[0])]
    theirs = [place for place in theirs if not ours.search(place[0])] or theirs
    theirs = theirs or [p for p in places if not p[0].startswith((_STDLIB, "<", __file__))]
    where = f"{Path(theirs[-1][0]).name}, line {theirs[-1][1]}: " if theirs else ""
    text = "it called exit()" if isinstance(error, SystemExit) else " ".join(str(error).split())
    return f"{where}{type(error).__name__}: {text[:500]}"


def serve(connection: Connection) -> None:
    host = Host()
    while True:
        try:
            request, arguments = pickle.loads(connection.recv_bytes())
        except EOFError:
            return
        try:
            reply = {"value": getattr(host, request)(*arguments)}
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            reply = {"error": explain(error)}
        connection.send_bytes(pickle.dumps({**reply, "modules": host.modules()}, protocol=4))


if __name__ == "__main__":
    sys.path[:] = [
        own for own in sys.path if Path(own).resolve() != Path(__file__).resolve().parent
    ]
    faulthandler.enable()  # so that the log shows where a crash was
    faulthandler.register(signal.SIGUSR1)  # and, when we ask, where it hangs
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    serve(Connection(descriptor))
