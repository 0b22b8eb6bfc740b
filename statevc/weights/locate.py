"""Where pretrained weights come from and where they lie."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict

import platformdirs

from statevc.io.files import sha256
from statevc.weights.download import Release, fetch_all

log = logging.getLogger("statevc")
PAPER_STACK_HINT = (
    "To run without the paper's weights, use stack=embedded (statevc convert: --stack embedded)."
)


def home() -> Path:
    """Return the default parent of `models_dir` and `cache_dir`."""
    return platformdirs.user_cache_path("statevc")


class Found(TypedDict):
    """A weights file as it lies on disk."""

    file: str
    sha256: str
    status: Literal["released", "not released", "no recorded hash"]


@dataclass(frozen=True)
class Weights:
    """One network's weights. The first release is downloaded unless another is already there."""

    release: Release
    alternatives: tuple[Release, ...] = ()

    def locate(self, models_dir: Path) -> tuple[Release, Path]:
        """Return the release to use, and the folder that holds it or will."""
        releases = (self.release, *self.alternatives)
        found = (release for release in releases if (models_dir / release.name).is_file())
        return next(found, self.release), models_dir

    def path(self, models_dir: Path) -> Path:
        release, folder = self.locate(models_dir)
        return folder / release.name

    def describe(self, models_dir: Path, digest: Callable[[Path], str] = sha256) -> Found:
        release, found = self.locate(models_dir)[0], digest(self.path(models_dir))
        if release.sha256 is None:
            return Found(file=release.name, sha256=found, status="no recorded hash")
        same = found == release.sha256
        return Found(file=release.name, sha256=found, status="released" if same else "not released")


def unreleased(found: Iterable[Found]) -> list[str]:
    """The names of the files whose hash is not the recorded release's."""
    return [each["file"] for each in found if each["status"] == "not released"]


def warn_of_unreleased(found: Iterable[Found]) -> None:
    if names := unreleased(found):
        log.warning("warning: not the released weights: %s", ", ".join(names))


def fetch_weights(needed: Iterable[Weights], models_dir: Path) -> None:
    fetch_all(weights.locate(models_dir) for weights in needed)
