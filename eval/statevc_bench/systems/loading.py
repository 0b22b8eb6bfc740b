"""Importing a user's file, making their object and calling it, with errors that name their line."""

import importlib.util
import json
import random
import secrets
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from statevc.compute.guest import as_guest
from statevc.compute.runtime import use_full_fp32
from statevc.compute.stopwatch import stage
from statevc.io.errors import UserError, describe
from statevc_bench.store import keys
from statevc_bench.systems.dependencies import code_of


@dataclass(frozen=True)
class Recipe:
    """How to make the user's object, and all that decides its results."""

    file: str
    name: str
    arguments: str  # JSON
    code: str  # a hash, by `code_of`, which workers check
    inputs: str  # a hash, by `inputs_of`

    def call(self, method: str, seed: int, *inputs: Any) -> Any:
        """Call it with the global generators seeded by the pair, so that order doesn't matter."""
        if isinstance(instance := _instance(self), UserError):
            raise instance.with_traceback(None)
        _seed(seed)
        with running(Path(self.file)):
            return getattr(instance, method)(*inputs)


class OwnError(UserError):
    """A failure of a user's code, with the exception that is to reach them whole."""

    def __init__(self, original: Exception) -> None:
        self.original = original


@dataclass(frozen=True)
class Live:
    """An object of the caller's. Nothing says what it depends on, so no two are ever equal."""

    name: str
    instance: Any = field(compare=False)
    token: str = field(default_factory=secrets.token_hex)

    def call(self, method: str, seed: int, *inputs: Any) -> Any:
        try:
            with as_guest():
                _seed(seed)
                return getattr(self.instance, method)(*inputs)
        except Exception as error:
            raise OwnError(error) from None


@contextmanager
def running(file: Path) -> Iterator[None]:
    """Name the line of the user's file at which an error arises, and undo their torch switches."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        if "submitit" in Path(frames[-1].filename).parts:  # its handler ends a pre-empted job so
            raise
        lines = [frame.lineno for frame in frames if frame.filename == str(file)]
        where = f"{file.name}, line {lines[-1]}" if lines else file.name
        cause = describe(error) if isinstance(error, Exception) else "it called exit()"
        raise UserError(f"{where}: {cause}") from None
    finally:
        if torch := sys.modules.get("torch"):  # they would change the judges' arithmetic
            use_full_fp32()
            torch.set_default_dtype(torch.float32)


@cache
def load_module(file: Path) -> Any:
    """Import a file by its path. It may import the modules beside it."""
    spec = importlib.util.spec_from_file_location(f"own_method_{keys.key(str(file))}", file)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))  # last, so that their `eval.py` can't hide our package
    with stage("load"), running(file):
        # Not from cached bytecode, which misses an edit of equal size within one second.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


@lru_cache(maxsize=16)
def _instance(recipe: Recipe) -> Any:
    """The user's object, or the error that making it gave."""
    file = Path(recipe.file)
    try:
        module = load_module(file)
        if code_of(file) != recipe.code:
            return UserError(f"{file.name} or what it imports changed after the run was submitted")
        _seed(0)
        with stage("load"), running(file):
            return getattr(module, recipe.name)(**json.loads(recipe.arguments))
    except UserError as error:
        return error


def _seed(seed: int) -> None:
    import torch

    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed % 2**32)
