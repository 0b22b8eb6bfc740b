"""Converting audio: encode both recordings, apply a method to their features, and vocode."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from statevc.backbones.base import Backbone, Encoded, EncodedPair
from statevc.backbones.paper import WavLMHifiGan
from statevc.backbones.world import World
from statevc.compute.guest import as_guest
from statevc.compute.runtime import Precision, Runtime
from statevc.features import FeatureMethod
from statevc.io.audio import RATE, Audio, Wave, from_pcm, load, quantise
from statevc.io.errors import UserError
from statevc.io.wording import unknown
from statevc.method import StateVC
from statevc.weights.locate import fetch_weights, home, unreleased, warn_of_unreleased

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger("statevc")
BACKBONES: dict[str, type[Backbone]] = {"paper": WavLMHifiGan, "embedded": World}


@dataclass(frozen=True)
class Encoding:
    """A recording as `Converter.encode` returns it. `convert` takes it in place of the audio."""

    features: Tensor  # float32 [frames, D], on the converter's device
    stack: str
    arrays: Encoded  # whatever else the vocoder needs


class Converter:
    """Says a source recording's words in a reference recording's voice.

    The networks are downloaded if they are missing, and loaded once. The caller's torch settings
    and random state are left as they were. Bad input raises ValueError.

    Args:
        stack: "paper" for WavLM and HiFi-GAN, or "embedded" for WORLD, which needs no weights.
        method: a feature method, such as `statevc_baselines.KnnVC()`; by default `StateVC()`.
        models_dir: the folder of weights; by default ~/.cache/statevc/models.
        device: "auto", "cpu", "cuda" or "cuda:N".
        precision: "fast" lets the vocoder use 16 bits; "auto" and "fp32" don't.
    """

    def __init__(
        self,
        stack: str = "paper",
        method: FeatureMethod | None = None,
        *,
        models_dir: str | os.PathLike[str] | None = None,
        device: str = "auto",
        precision: Precision = "auto",
    ) -> None:
        if stack not in BACKBONES:
            raise unknown(f"stack={stack}: no such stack", str(stack), BACKBONES)
        if precision not in get_args(Precision):
            raise UserError(f"precision={precision}: should be auto, fast or fp32")
        if not isinstance(method, FeatureMethod | None):
            raise UserError(f"method={method!r}: should be a feature method, such as StateVC()")
        self.stack, self.method = stack, method or StateVC()
        backbone, folder = BACKBONES[stack](), Path(models_dir or home() / "models").expanduser()
        needed = (*backbone.encoder.weights, *backbone.vocoder.weights)
        with as_guest(), ThreadPoolExecutor(1) as pool:
            runtime = Runtime(folder, str(device), precision)
            self.device = runtime.device  # a bad one is reported before any download
            fetch_weights(needed, folder)
            hashing = pool.map(lambda weights: weights.describe(folder), needed)  # 1.3 GB
            self._encode = backbone.encoder.load(runtime)
            self._vocode = backbone.vocoder.load(runtime)
        found = list(hashing)
        warn_of_unreleased(found)
        self.unreleased_weights = unreleased(found)

    def encode(self, audio: Audio) -> Encoding:
        """Encode a file, or `(samples, rate)`. Do so once for a recording that is used often."""
        return self._encodings({"the audio": audio})[0]

    def convert(self, source: Audio | Encoding, reference: Audio | Encoding) -> tuple[Wave, int]:
        """Return `(samples, 16000)`: mono float32, as `statevc convert` would save them."""
        return self.convert_pair(self.pair(source, reference))

    def encode_all(self, audios: Sequence[Audio]) -> list[Encoding]:
        """Like `encode`, but uses several cores, or a GPU's batch."""
        return self._encodings({f"audio {i}": audio for i, audio in enumerate(audios)})

    def pair(self, source: Audio | Encoding, reference: Audio | Encoding) -> EncodedPair:
        """The first half of `convert`. The result's `frames` suit `StateVC.diagnostics`."""
        sides = self._encodings({"the source": source, "the reference": reference})
        arrays = [side.arrays | {"features": side.features} for side in sides]
        return EncodedPair(arrays[0], arrays[1], self.device)

    def convert_pair(self, pair: EncodedPair, name: str = "the conversion") -> tuple[Wave, int]:
        """The second half of `convert`. A warning calls the result `name`."""
        with as_guest():
            pcm, clipped = quantise(self._vocode([pair.convert(self.method)])[0])
        if clipped:
            log.warning("warning: %s: %d samples were clipped at full scale", name, clipped)
        return from_pcm(pcm), RATE

    def _encodings(self, given: dict[str, Audio | Encoding]) -> list[Encoding]:
        import torch

        done = {name: value for name, value in given.items() if isinstance(value, Encoding)}
        for name, encoding in done.items():
            if encoding.stack != self.stack:
                raise UserError(f"{name}: was encoded by the {encoding.stack} stack")
        waves = {name: load(v, name) for name, v in given.items() if not isinstance(v, Encoding)}
        with as_guest():
            for name, arrays in zip(waves, self._encode([*waves.values()]), strict=True):
                features = torch.from_numpy(arrays.pop("features")).to(self.device)
                done[name] = Encoding(features, self.stack, arrays)
        return [done[name] for name in given]
