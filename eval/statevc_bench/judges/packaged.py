"""Weights that their makers ship inside a Python package."""

import importlib.metadata
import importlib.util
from dataclasses import dataclass
from pathlib import Path

from statevc.io.errors import UserError
from statevc.weights.download import Release
from statevc.weights.locate import Weights


@dataclass(frozen=True)
class Packaged(Weights):
    install: str = ""  # the command that installs the package
    needs: tuple[str, ...] = ()  # modules that the judge imports, and the package doesn't install

    def locate(self, models_dir: Path) -> tuple[Release, Path]:
        name = self.release.name.partition("/")[0]
        try:
            package = importlib.metadata.distribution(name)  # without importing it
        except importlib.metadata.PackageNotFoundError:
            raise self._missing(name) from None
        for module in self.needs:
            if not importlib.util.find_spec(module):
                raise self._missing(module)
        return self.release, Path(str(package.locate_file("")))

    def _missing(self, name: str) -> UserError:
        return UserError(f"a judge of this run needs the package {name}: {self.install}")
