"""What a user's results depend on: their modules, the libraries, and the models that they name.

It errs on the side of running again, because a stale result looks like a right one.
"""

import ast
import importlib.util
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from statevc.io.files import sha256
from statevc_bench.store import keys

_INSTALLED = {"site-packages", "dist-packages"}
# The ends of the names that count where code names a file, or anything names a folder. Logs and
# audio don't, or a method that writes some could never be resumed.
_MODEL_FILES = (
    *(".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".onnx", ".npy", ".npz", ".pkl", ".joblib"),
    *(".tar", ".index", ".py", ".yaml", ".yml", ".toml", "config.json"),
)
_FOLDER_LEVELS = ("*", "*/*", "*/*/*")
_MAX_FOLDER_ENTRIES = 20_000  # a setting may name a whole corpus


@cache
def code_of(file: Path) -> str:
    """Hash an imported file's code with the modules that it imports, libraries aside."""
    return keys.key(sorted(map(keys.own_code, _modules(file)[0])))


def inputs_of(file: Path, settings: Mapping[str, object]) -> str:
    """Hash the files that settings name, the models that they or the code name, and libraries."""
    return _inputs(file, tuple(filter(None, _texts(settings))))


@cache  # the points of a sweep name the same folders
def _inputs(file: Path, texts: tuple[str, ...]) -> str:
    named = [Path(os.path.expanduser(text)) for text in texts]
    contents = [_content(path) for path in named if os.path.isfile(path)]
    libraries = filter(None, map(_location, _modules(file)[1]))
    return keys.key(contents, _stamps([*_models(named), *libraries]), _named_in_code(file))


_content = cache(sha256)


@cache
def _modules(file: Path) -> tuple[set[Path], set[str]]:
    return keys.imported(file, _root)


def _root(top: str) -> Path | None:
    """The folder from which a name imports, if it is the user's own code."""
    if (found := _location(top)) is None or _INSTALLED & set(found.parts):
        return None
    return (found.parent if found.name == "__init__.py" else found).parent


@cache
def _location(top: str) -> Path | None:
    """The file, or the bare folder, that a top-level name imports. Nothing is imported."""
    if top in sys.stdlib_module_names:
        return None
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # a module that someone made by hand
        return None
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return next((Path(place) for place in places if place), None)


@cache
def _named_in_code(file: Path) -> str:
    paths = {
        folder / os.path.expanduser(node.value)
        for module in _modules(file)[0]
        if not _is_ours(module)
        for node in ast.walk(ast.parse(module.read_bytes()))
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and any(map(str.isalnum, node.value))  # not a "/" or "." to split at
        for folder in (Path.cwd(), module.parent)
    }
    return keys.key(_stamps(_models(paths)))


def _is_ours(module: Path) -> bool:
    return any(module.is_relative_to(keys.source_root(p) / p) for p in keys.PACKAGES)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)


def _models(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        levels = _FOLDER_LEVELS if os.path.isdir(path) else ()
        inside = itertools.islice((p for at in levels for p in path.glob(at)), _MAX_FOLDER_ENTRIES)
        yield from (p for p in (path, *inside) if p.name.lower().endswith(_MODEL_FILES))


def _stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    statuses = {str(file.absolute()): file.stat() for file in files if os.path.isfile(file)}
    return sorted((name, status.st_size, status.st_mtime_ns) for name, status in statuses.items())
