"""Making the audio of clips: convert pair by pair, then vocode in batches."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

from statevc.backbones.base import EncodedPair
from statevc.compute.runtime import AnyModel
from statevc.compute.stopwatch import stage
from statevc.features import FeatureMethod
from statevc.io import audio
from statevc.io.audio import Pcm
from statevc_baselines.interfaces import Prepared, WaveformMethod
from statevc_bench.corpora.recordings import Recording
from statevc_bench.run.clips import Clip
from statevc_bench.run.encoding import Encodings, each_or_error
from statevc_bench.run.workspace import Workspace

Rendered = tuple[Pcm, dict[str, Any]]  # the samples as they would be saved, and facts about them


class Renderer:
    def __init__(self, workspace: Workspace, encodings: Encodings) -> None:
        self._workspace, self._encodings = workspace, encodings
        # The latest pair. Clips come pair by pair, so its systems share its fits.
        self._recordings: tuple[Recording, Recording] | None = None
        self._pair: EncodedPair

    def render(self, clips: Sequence[Clip]) -> list[Rendered | Exception]:
        results: dict[int, Rendered | Exception] = {}
        waiting: defaultdict[AnyModel | None, dict[int, Any]] = defaultdict(dict)
        for i, clip in enumerate(clips):
            try:
                with stage("convert"):
                    model, value = self._convert(clip)
                waiting[model][i] = value
            except Exception as error:
                results[i] = error
        for model, inputs in waiting.items():
            with stage("vocode"):
                made = each_or_error(partial(self._vocode, model), [*inputs.values()])
            results.update(zip(inputs, made, strict=True))
        return [results[i] for i in range(len(clips))]

    def _convert(self, clip: Clip) -> tuple[AnyModel | None, Any]:
        """Return the model that makes the clip's audio and its input; or None and the audio."""
        method, workspace = clip.method, self._workspace
        if isinstance(method, WaveformMethod):
            return method, Prepared(
                self._encodings.get(method.source_encoder, clip.source),
                self._encodings.get(method.reference_encoder, clip.reference),
                workspace.content_seed(clip.source, clip.reference),
            )
        if isinstance(method, FeatureMethod):
            return workspace.backbone.vocoder, self._encoded_pair(clip).convert(method)
        return None, workspace.read(clip.source, clip.may_be_silent)

    def _encoded_pair(self, clip: Clip) -> EncodedPair:
        if self._recordings != (clip.source, clip.reference):
            encoder, device = self._workspace.backbone.encoder, self._workspace.runtime.device
            source, reference = (
                self._encodings.get(encoder, r) for r in (clip.source, clip.reference)
            )
            self._pair = EncodedPair(source, reference, device)
            self._recordings = clip.source, clip.reference
        return self._pair

    def _vocode(self, model: AnyModel | None, batch: Sequence[Any]) -> list[Rendered]:
        waves = self._workspace.load(model)(batch) if model else batch
        ran_in = self._workspace.runtime.ran_in if model and model.follows_precision else []
        return [
            (pcm, {"clipped": clipped, "precision": precision})
            for (pcm, clipped), precision in zip_longest(map(audio.quantise, waves), ran_in)
        ]
