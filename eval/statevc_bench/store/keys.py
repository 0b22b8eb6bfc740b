"""Keys for the store: hashes of everything that decides a result, its code included."""

import ast
import dataclasses
import hashlib
import importlib.metadata
import inspect
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

PACKAGES = ("statevc", "statevc_baselines", "statevc_bench")
# Modules that fetch, word or time things, and can't change a result.
NEUTRAL = {
    *("statevc.io.errors", "statevc.io.files", "statevc.compute.stopwatch"),
    *("statevc.weights.download", "statevc.weights.locate", "statevc_bench.judges.packaged"),
}
# Libraries whose version can, and the distributions that they come in.
LIBRARIES = {"pyworld": "pyworld-prebuilt", "sklearn": "scikit-learn", "whisper": "openai-whisper"}
LIBRARIES |= {
    name: name
    for name in (
        *("av", "distillmos", "jiwer", "numpy", "onnxruntime", "opencc", "regex", "scipy"),
        *("soundfile", "soxr", "speechbrain", "torch", "torchaudio", "transformers", "zhon"),
    )
}


def key(*parts: object) -> str:
    """Hash JSON data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def settings(part: Any) -> Any:
    """A dataclass's fields as JSON data, without those that its `==` leaves out."""
    if not dataclasses.is_dataclass(part):
        return part
    return {f.name: settings(getattr(part, f.name)) for f in dataclasses.fields(part) if f.compare}


@cache
def code(file: Path) -> str:
    """Hash a module, the modules of this project that it imports, and its libraries' versions.

    Comments, docstrings and layout don't count.
    """
    files, others, queue = {file}, set(), [file]
    while queue:
        for name in _parsed(queue.pop())[1]:
            if (top := name.partition(".")[0]) not in PACKAGES:
                others.add(top)
            elif (found := _module_file(source_root(top), name)) and found not in files:
                files.add(found)
                queue.append(found)
    libraries = {name: version(LIBRARIES[name]) for name in others & LIBRARIES.keys()}
    return key(sorted(map(own_code, files)), libraries)


@cache
def source_root(package: str) -> Path:
    """The folder that holds one of PACKAGES."""
    return Path(inspect.getfile(importlib.import_module(package))).parents[1]


def own_code(file: Path) -> str:
    """Hash one module, without what it imports."""
    return _parsed(file)[0]


@cache
def version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _module_file(root: Path, name: str) -> Path | None:
    """The file of module `name`, or else of the module from which that name is imported."""
    parts = name.split(".")
    for path in (root.joinpath(*parts), root.joinpath(*parts[:-1])):
        if ".".join(path.relative_to(root).parts) in NEUTRAL:
            return None
        for file in (path / "__init__.py", path.parent / f"{path.name}.py"):
            if file.is_relative_to(root) and file.is_file():
                return file
    return None


@cache
def _parsed(file: Path) -> tuple[str, list[str]]:
    tree = ast.parse(file.read_bytes())
    imports: list[str] = []
    for node in ast.walk(tree):
        imports += _imported(node)
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return key(ast.dump(tree)), imports


def _imported(node: ast.AST) -> Iterator[str]:
    """Yield the dotted name of each thing that a statement imports. Ours are never relative."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
