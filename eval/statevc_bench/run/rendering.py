"""Making the audio of clips: convert pair by pair, then vocode in batches."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from statevc.backbones.base import Conversion, EncodedPair
from statevc.compute.runtime import AnyModel
from statevc.compute.stopwatch import stage
from statevc.features import FeatureMethod
from statevc.io import audio
from statevc.io.audio import Pcm, Wave
from statevc_baselines.interfaces import Prepared, WaveformMethod
from statevc_bench.corpora.recordings import Recording
from statevc_bench.run.clips import Clip
from statevc_bench.run.encoding import Encodings, each_or_error
from statevc_bench.run.own_code import trace
from statevc_bench.run.workspace import Workspace
from statevc_bench.systems.own import OwnAudio, OwnFeatures

Facts = dict[str, Any]  # for the clip's entry in the store
Rendered = tuple[Pcm, Facts]  # with the samples as they would be saved


class Renderer:
    def __init__(self, workspace: Workspace, encodings: Encodings) -> None:
        self._workspace, self._encodings = workspace, encodings
        # The latest pair. Clips come pair by pair, so its systems share its fits.
        self._recordings: tuple[Recording, Recording] | None = None
        self._pair: EncodedPair

    def render(self, clips: Sequence[Clip]) -> list[Rendered | Exception]:
        results: dict[int, Rendered | Exception] = {}
        waiting: defaultdict[AnyModel | None, dict[int, tuple[Any, Facts]]] = defaultdict(dict)
        for i, clip in enumerate(clips):
            try:
                with stage("convert"):
                    model, value, facts = self._convert(clip)
                waiting[model][i] = value, facts
            except Exception as error:
                results[i] = error
        for model, inputs in waiting.items():
            with stage("vocode" if model == self._workspace.backbone.vocoder else "convert"):
                made = each_or_error(partial(self._finish, model), [*inputs.values()])
            results.update(zip(inputs, made, strict=True))
        return [results[i] for i in range(len(clips))]

    def _convert(self, clip: Clip) -> tuple[AnyModel | None, Any, Facts]:
        """Return the model that makes the clip's audio and its input; or None and the audio."""
        method, workspace = clip.method, self._workspace
        if method is None:
            return None, workspace.read(clip.source, clip.may_be_silent), {}
        if isinstance(method, FeatureMethod):
            return workspace.backbone.vocoder, self._encoded_pair(clip).convert(method), {}
        seed = workspace.content_seed(clip.source, clip.reference)
        if isinstance(method, WaveformMethod):
            source = self._encodings.get(method.source_encoder, clip.source)
            reference = self._encodings.get(method.reference_encoder, clip.reference)
            return method, Prepared(source, reference, seed), {}
        if isinstance(method, OwnFeatures):
            pair = self._encoded_pair(clip)
            with workspace.sessions.using(method.code) as session:
                features, strength = method.convert(session, pair.frames, seed)
            facts = {"trace": trace(features.cpu().numpy(), session.modules, workspace.store)}
            return workspace.backbone.vocoder, Conversion(features, *pair.sides, strength), facts
        assert isinstance(method, OwnAudio)
        sides = [clip.source, clip.reference]
        for side in sides:  # here, so that a bad recording is not taken for the method's fault
            workspace.check_readable(side)
        with (
            tempfile.TemporaryDirectory() as scratch,
            workspace.sessions.using(method.code) as session,
        ):
            wave = method.convert(session, method.inputs(session, sides, Path(scratch)), seed)
        return None, wave, {"trace": trace(wave, session.modules, workspace.store)}

    def _encoded_pair(self, clip: Clip) -> EncodedPair:
        if self._recordings != (clip.source, clip.reference):
            encoder, device = self._workspace.backbone.encoder, self._workspace.runtime.device
            source, reference = (
                self._encodings.get(encoder, r) for r in (clip.source, clip.reference)
            )
            self._pair = EncodedPair(source, reference, device)
            self._recordings = clip.source, clip.reference
        return self._pair

    def _finish(self, model: AnyModel | None, batch: Sequence[tuple[Any, Facts]]) -> list[Rendered]:
        values = [value for value, _ in batch]
        waves = self._workspace.load(model)(values) if model else values
        ran_in = self._workspace.runtime.ran_in if model and model.follows_precision else []
        return [
            rendered(wave, facts | {"precision": precision})
            for wave, (_, facts), precision in zip_longest(waves, batch, ran_in)
        ]


def rendered(wave: Wave, facts: Facts) -> Rendered:
    pcm, clipped = audio.quantise(wave)
    return pcm, {"audio": audio.content_hash(pcm), "clipped": clipped, "precision": None} | facts
