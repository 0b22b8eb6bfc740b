"""A user's code as a method, with what it returns checked."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from statevc.features import FramePair
from statevc.io import audio
from statevc.io.audio import Wave
from statevc.io.errors import UserError
from statevc_bench.corpora.recordings import Recording
from statevc_bench.systems.command import Command
from statevc_bench.systems.sessions import Live, Session, UserClass

if TYPE_CHECKING:
    from torch import Tensor

OwnCode = UserClass | Live | Command


@dataclass(frozen=True)
class OwnFeatures:
    code: UserClass | Live
    blends_itself: bool = True  # whether it takes `strength`
    strength: float = 1.0

    @property
    def effective_strength(self) -> float:
        return self.strength

    def convert(self, session: Session, pair: FramePair, seed: int) -> tuple[Tensor, float]:
        """Return the converted features, and how far they move the voice."""
        import torch

        device, name = pair.source.device, self.code.name
        result, strength = session.ask(
            "convert_features", seed, str(device), pair.source, pair.reference
        )
        if not isinstance(result, np.ndarray) or result.shape != pair.source.shape:
            got = list(result.shape) if isinstance(result, np.ndarray) else _kind(result)
            raise UserError(
                f"{name} returned {got}; the source's shape is {list(pair.source.shape)}"
            )
        if not np.isfinite(result).all():
            raise UserError(f"{name} returned non-finite features")
        frames = torch.from_numpy(result).to(pair.source)
        if self.blends_itself:
            return frames, self.strength if strength is None else strength
        return pair.source.lerp(frames, self.strength), self.strength


@dataclass(frozen=True)
class OwnAudio:
    code: UserClass | Live

    def inputs(self, session: Session, sides: list[Recording], scratch: Path) -> list[Any]:
        """The source and the reference in the form that the object asks for."""
        rate, takes_paths = session.ask("inputs")
        if takes_paths:
            return [side.as_file(scratch / f"{i}.wav") for i, side in enumerate(sides)]
        if rate not in audio.RATES:
            raise UserError(f"{self.code.name}.input_rate is {rate}; it should be 8000 to 192000")
        return [side.read(rate=int(rate)) for side in sides]

    def convert(self, session: Session, inputs: list[Any], seed: int) -> Wave:
        result, name = session.ask("convert_audio", seed, *inputs), self.code.name
        if not isinstance(result, tuple | str):
            raise UserError(f"{name}.convert_audio should return (samples, rate), or a path")
        return audio.load(result, f"{name}'s output", may_be_silent=True)


def code_of(part: object) -> OwnCode | None:
    """The user's code behind a method or a judge; None for one of ours."""
    return getattr(part, "code", None)


def _kind(result: Any) -> str:
    return result["other"] if isinstance(result, dict) else type(result).__name__


def live_method(name: str, instance: Any) -> OwnFeatures | OwnAudio:
    if isinstance(instance, type):
        raise UserError(f"{name}: is a class; give an object of it, as {instance.__name__}()")
    if hasattr(instance, "convert_audio"):
        return OwnAudio(Live(name, instance))
    if not callable(instance):
        raise UserError(f"{name}: should be a method's name, a function, or have convert_audio")
    return OwnFeatures(Live(name, instance))
