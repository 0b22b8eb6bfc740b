"""Fitting a method once on speakers outside the test set, and keeping the fit in the store."""

import inspect
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from statevc.compute.stopwatch import stage
from statevc.features import FeatureMethod
from statevc_baselines.interfaces import CorpusFit
from statevc_bench.corpora.recordings import Recording, seconds_of
from statevc_bench.corpora.splits import Split
from statevc_bench.run.encoding import Encodings
from statevc_bench.run.workspace import Workspace
from statevc_bench.store import keys
from statevc_bench.systems.system import System

if TYPE_CHECKING:
    from torch import Tensor


def is_fitted(system: System) -> bool:
    return isinstance(system.method, CorpusFit)


class Fitting:
    def __init__(self, split: Split, workspace: Workspace) -> None:
        self._name, self._workspace = split.name, workspace
        speakers = defaultdict(list)
        for utterance in split.utterances():
            speakers[utterance.speaker].append(Recording.of(utterance))
        self._speakers = [speakers[speaker] for speaker in sorted(speakers)]
        self._recordings = [recording for own in self._speakers for recording in own]
        self._keys: dict[CorpusFit, str] = {}

    def key(self, recipe: CorpusFit) -> str:
        workspace = self._workspace
        if recipe not in self._keys:
            self._keys[recipe] = keys.key(
                "fit",
                recipe.fit_settings,
                keys.code(Path(inspect.getfile(type(recipe)))),
                workspace.identity(workspace.backbone.encoder),
                [[workspace.digest(recording) for recording in own] for own in self._speakers],
            )
        return self._keys[recipe]

    def method(self, recipe: CorpusFit) -> FeatureMethod:
        store = self._workspace.store
        if (fitted := store.get(self.key(recipe))) is None:
            with stage("convert"):
                fitted = recipe.fit(self._features(), len(self._speakers))
            store.put(self.key(recipe), fitted)
            store.flush()
        return recipe.method(fitted)

    def _features(self) -> Iterator["Tensor"]:
        import torch

        encoder, encodings = self._workspace.backbone.encoder, Encodings(self._workspace)
        encodings.prepare(encoder, self._recordings)
        for own in self._speakers:
            frames = np.concatenate([encodings.get(encoder, r)["features"] for r in own])
            yield torch.from_numpy(frames).to(self._workspace.runtime.device)

    def describe(self) -> dict[str, Any]:
        return {
            "split": self._name,
            "speakers": len(self._speakers),
            "utterances": len(self._recordings),
            "minutes": round(sum(map(seconds_of, self._recordings)) / 60, 1),
        }
