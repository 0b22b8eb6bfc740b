"""Making the audio of jobs: convert pair by pair, then vocode in batches."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from statevc.backbones.base import Conversion, Encoded
from statevc.compute.stopwatch import stage
from statevc.features import FeatureMethod, FramePair
from statevc.io import audio
from statevc.io.audio import Pcm
from statevc_baselines.interfaces import Prepared, WaveformMethod
from statevc_bench.corpora.recordings import Recording
from statevc_bench.run.clips import Job
from statevc_bench.run.encoding import Encodings, each_or_error
from statevc_bench.run.workspace import AnyModel, Workspace

Rendered = tuple[Pcm, int]  # the samples as they would be saved, and how many were clipped


class Renderer:
    def __init__(self, workspace: Workspace, encodings: Encodings) -> None:
        self._workspace, self._encodings = workspace, encodings
        # The latest pair. Jobs come pair by pair, so its systems share its fits.
        self._recordings: tuple[Recording, Recording] | None = None
        self._pair: tuple[Encoded, Encoded, FramePair]

    def render(self, jobs: Sequence[Job]) -> list[Rendered | Exception]:
        results: dict[int, Rendered | Exception] = {}
        waiting: defaultdict[AnyModel | None, dict[int, Any]] = defaultdict(dict)
        for i, job in enumerate(jobs):
            try:
                with stage("convert"):
                    model, value = self._convert(job)
                waiting[model][i] = value
            except Exception as error:
                results[i] = error
        for model, inputs in waiting.items():
            with stage("vocode"):
                clips = each_or_error(lambda b, m=model: self._vocode(m, b), [*inputs.values()])  # type: ignore[misc]
            results.update(zip(inputs, clips, strict=True))
        return [results[i] for i in range(len(jobs))]

    def _convert(self, job: Job) -> tuple[AnyModel | None, Any]:
        """Return the model that makes the job's audio and its input; or None and the audio."""
        method, workspace = job.method, self._workspace
        if isinstance(method, WaveformMethod):
            return method, Prepared(
                self._encodings.get(method.source_encoder, job.source),
                self._encodings.get(method.reference_encoder, job.reference),
                workspace.content_seed(job.source, job.reference),
            )
        if isinstance(method, FeatureMethod):
            source, reference, pair = self._encoded_pair(job)
            conversion = Conversion(
                method.apply(pair), source, reference, method.effective_strength
            )
            return workspace.backbone.vocoder, conversion
        return None, workspace.read(job.source, job.may_be_silent)

    def _encoded_pair(self, job: Job) -> tuple[Encoded, Encoded, FramePair]:
        import torch

        if self._recordings != (job.source, job.reference):
            encoder, device = self._workspace.backbone.encoder, self._workspace.runtime.device
            source, reference = (
                self._encodings.get(encoder, r) for r in (job.source, job.reference)
            )
            frames = (torch.tensor(e["features"], device=device) for e in (source, reference))
            self._pair = source, reference, FramePair(*frames)
            self._recordings = job.source, job.reference
        return self._pair

    def _vocode(self, model: AnyModel | None, batch: Sequence[Any]) -> list[Rendered]:
        waves = self._workspace.load(model)(batch) if model else batch
        return [audio.quantise(wave) for wave in waves]
