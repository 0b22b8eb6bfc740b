"""A class that a config names as `path/to/file.py:Class` or `package.module:Class`."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from statevc.io.errors import UserError
from statevc.io.settings import Fraction, Positive, checking, settings
from statevc.io.wording import unknown
from statevc_bench.config.objects import build
from statevc_bench.systems.own import OwnAudio, OwnFeatures
from statevc_bench.systems.sessions import PAIR_SECONDS, UserClass, open_session


@settings
class _Worker:
    """The keys that say how a class is run. Its constructor gets one too if it takes it."""

    python: str | None = None
    revision: str | int | float | None = None
    working_dir: str | None = None
    time_limit: Positive = PAIR_SECONDS


@settings
class _Blend:
    strength: Fraction


WORKER_KEYS = [field.name for field in fields(_Worker)]


def is_own_class(target: str) -> bool:
    return ":" in target or target.endswith(".py")


class OwnClass:
    """Its settings are its constructor's arguments. It is imported now, to check them early."""

    def __init__(self, config: Mapping[str, Any], prefix: str, debug: bool) -> None:
        where, colon, name = config["_target_"].rpartition(":")
        if not colon:
            raise UserError(f"{name}: add the class's name, as {name}:MyMethod")
        how: _Worker = build(_Worker, {k: config[k] for k in WORKER_KEYS if k in config}, prefix)
        folder = Path(how.working_dir or "").expanduser().absolute()
        if not folder.is_dir():
            raise UserError(f"{prefix}working_dir={how.working_dir}: no such folder")
        if where.endswith(".py"):
            if not (file := folder / Path(where).expanduser()).is_file():
                raise UserError(f"{file if how.working_dir else where}: no such file")
            where = str(file.resolve())
        if how.python and debug:
            raise UserError(f"debug=true runs in this Python, so it can't take {prefix}python")
        python = how.python and shutil.which(Path(how.python).expanduser())
        if how.python and not python:
            raise UserError(f"{prefix}python={how.python}: is no program; give the bin/python")
        code = UserClass(
            name,
            f"{where}:{name}",
            str(folder),
            python and str(Path(python).absolute()),  # not resolved: a venv's python is a link
            None if how.revision is None else str(how.revision),
            time_limit=how.time_limit,
            in_process=debug,
        )
        self.about = _described(code)
        self._code, self._own = replace(code, about=self.about), self.about["defaults"]
        self._on_features = self.about["entry_points"][:1] != ["convert_audio"]
        self.defaults = {"strength": 1.0} | self._own if self._on_features else self._own

    def code(self, values: Mapping[str, Any], prefix: str) -> UserClass:
        for name in values:
            if name not in self.defaults and name not in WORKER_KEYS:
                cause = f"{prefix}{name}: {self._code.name} takes no such setting"
                raise unknown(cause, name, self.defaults)
        arguments = {
            name: value
            for name, value in values.items()
            if name in self._own and not (name in WORKER_KEYS and value is None)
        }
        for name, value in (self._own | arguments).items():
            if value is ...:
                raise UserError(f"{self._code.name} needs +{prefix}{name}=...")
        return replace(self._code, arguments=json.dumps(arguments, sort_keys=True))

    def build(self, values: Mapping[str, Any], prefix: str) -> tuple[Any, dict[str, Any]]:
        """Return the method, and all its settings."""
        code = self.code(values, prefix)
        resolved = self.defaults | json.loads(code.arguments)
        if not self._on_features:
            return OwnAudio(code), resolved
        if "__call__" not in self.about["entry_points"]:
            raise UserError(
                f"{code.name}: needs __call__ (on features) or convert_audio (on waveforms)"
            )
        with checking(prefix, lambda key: "lambda" if prefix == "sweep." else key):
            strength = _Blend(strength=values.get("strength", resolved["strength"])).strength
        return OwnFeatures(code, "strength" in self._own, strength), resolved | {
            "strength": strength
        }


def _described(code: UserClass) -> dict[str, Any]:
    log = Path(tempfile.mkdtemp(prefix="statevc-"), "import.log")
    try:
        with closing(open_session(code, log)) as session:
            about = session.describe()
    except UserError as error:
        if log.exists():
            raise UserError(f"{error}\n  its output and traceback: {log}") from None
        raise
    shutil.rmtree(log.parent)
    return about
