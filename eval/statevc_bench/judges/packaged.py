"""Weights that their makers ship inside a Python package."""

import importlib.metadata
from dataclasses import dataclass
from pathlib import Path

from statevc.io.errors import UserError
from statevc.weights.download import Release
from statevc.weights.locate import Weights


@dataclass(frozen=True)
class Packaged(Weights):
    install: str = ""  # the command that installs the package

    def locate(self, models_dir: Path) -> tuple[Release, Path]:
        name = self.release.name.partition("/")[0]
        try:
            package = importlib.metadata.distribution(name)  # without importing it
        except importlib.metadata.PackageNotFoundError:
            raise UserError(
                f"a judge of this run needs the package {name}: {self.install}"
            ) from None
        return self.release, Path(str(package.locate_file("")))
