"""A method that a config names as `path/to/file.py:Class`."""

import dataclasses
import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from statevc.io.errors import UserError
from statevc.io.settings import checking
from statevc.io.wording import unknown
from statevc_bench.systems.dependencies import code_of, inputs_of
from statevc_bench.systems.loading import Recipe, load_module, running
from statevc_bench.systems.own import OwnFeatureMethod, OwnWaveformMethod


class OwnClass:
    """Its settings are its constructor's arguments. It is constructed only if there is work."""

    def __init__(self, target: str) -> None:
        path, colon, self._name = target.rpartition(":")
        if not colon:
            raise UserError(f"{target}: add the class's name, as {target}:MyMethod")
        self._file = Path(path).expanduser().resolve()
        if not self._file.is_file():
            raise UserError(f"{path}: no such file")
        module = load_module(self._file)
        classes = {name: value for name, value in vars(module).items() if inspect.isclass(value)}
        if self._name not in classes:
            raise unknown(f"{path} has no class {self._name}", self._name, classes)
        cls = classes[self._name]
        self._on_waveforms = hasattr(cls, "convert_audio")
        if not self._on_waveforms and "__call__" not in dir(cls):
            raise UserError(
                f"{target}: needs __call__ (on features) or convert_audio (on waveforms)"
            )
        signature = inspect.signature(cls.__init__)
        if hasattr(cls, "__signature__") or cls.__init__ is object.__init__:
            signature = inspect.signature(cls)
        self._own = {
            name: parameter.default
            for name, parameter in signature.parameters.items()
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            and name != "self"
        }
        if dataclasses.is_dataclass(cls):  # pydantic's signature may be a base class's
            self._own = {f.name: f.default for f in dataclasses.fields(cls) if f.init}
        self.defaults = self._own if self._on_waveforms else {"strength": 1.0} | self._own

    def build(self, values: Mapping[str, Any], prefix: str) -> tuple[Any, dict[str, Any]]:
        for name in values:
            if name not in self.defaults:
                raise unknown(
                    f"{prefix}{name}: {self._name} takes no such setting", name, self.defaults
                )
        resolved = self.defaults | dict(values)
        for name, value in resolved.items():
            if value is inspect.Parameter.empty or value is dataclasses.MISSING:
                raise UserError(f"{self._name} needs +method.{name}=...")
        arguments = {name: value for name, value in values.items() if name in self._own}
        with running(self._file):  # a module that it imports later may have a syntax error
            hashes = code_of(self._file), inputs_of(self._file, resolved)
        recipe = Recipe(str(self._file), self._name, json.dumps(arguments, sort_keys=True), *hashes)
        if self._on_waveforms:
            return OwnWaveformMethod(recipe), resolved
        with checking(prefix):
            method = OwnFeatureMethod(
                recipe, "strength" in self._own, strength=resolved["strength"]
            )
        return method, resolved | {"strength": method.strength}
