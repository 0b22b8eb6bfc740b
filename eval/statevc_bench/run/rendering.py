"""Making the audio of clips: convert pair by pair, then vocode in batches."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from statevc.backbones.base import Conversion, Encoded, EncodedPair
from statevc.compute.parallel import one_thread
from statevc.compute.runtime import AnyModel
from statevc.compute.stopwatch import stage
from statevc.features import FeatureMethod
from statevc.io import audio
from statevc.io.audio import Pcm, Wave
from statevc.io.errors import UserError
from statevc_baselines.interfaces import Prepared, WaveformMethod
from statevc_bench.corpora.recordings import Recording, seconds_of
from statevc_bench.run.clips import Clip, audio_key
from statevc_bench.run.encoding import Encodings, each_or_error
from statevc_bench.run.own_code import trace
from statevc_bench.run.workspace import Workspace
from statevc_bench.systems.own import OwnAudio, OwnFeatures

Facts = dict[str, Any]  # for the clip's entry in the store
Made = tuple[Wave, Facts]
# Recordings of up to this length stay on the device, since most serve many pairs.
SHORT_SECONDS, MAX_REMEMBERED = 40, 128


class Renderer:
    def __init__(self, workspace: Workspace, encodings: Encodings) -> None:
        self._workspace, self._encodings = workspace, encodings
        # The latest pair and those that `start` has prepared, in the order of the work. Clips come
        # pair by pair, so that a pair's systems share its fits.
        self._pairs: dict[tuple[Recording, Recording], EncodedPair] = {}
        self._turn: Any = None  # the key of the latest
        self._short = lru_cache(MAX_REMEMBERED)(self._on_device)

    def start(self, clips: Sequence[Clip], pool: Executor) -> None:
        """Have `pool` begin the CPU's work on clips that are to come."""
        for clip in clips:
            if isinstance(clip.method, FeatureMethod) and _are_short(clip):
                with stage("convert"), suppress(Exception):  # which its turn will raise again
                    clip.method.start(self._pair(clip).frames, pool)

    def render(self, clips: Sequence[Clip]) -> list[Made | Exception]:
        results: dict[int, Made | Exception] = {}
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
            with one_thread() if _are_short(clip) else nullcontext():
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
        """The pair whose turn it is. Those before it are done with."""
        key, pair = (clip.source, clip.reference), self._pair(clip)
        if self._turn not in (key, None):
            self._pairs.pop(self._turn, None)
        self._turn = key
        return pair

    def _pair(self, clip: Clip) -> EncodedPair:
        if (key := (clip.source, clip.reference)) not in self._pairs:
            source, reference = ((self._short if _is_short(r) else self._on_device)(r) for r in key)
            self._pairs[key] = EncodedPair(source, reference, self._workspace.runtime.device)
        return self._pairs[key]

    def _on_device(self, recording: Recording) -> Encoded:
        import torch

        workspace = self._workspace
        encoded = self._encodings.get(workspace.backbone.encoder, recording)
        return encoded | {
            "features": torch.tensor(encoded["features"], device=workspace.runtime.device)
        }

    def _finish(self, model: AnyModel | None, batch: Sequence[tuple[Any, Facts]]) -> list[Made]:
        values = [value for value, _ in batch]
        waves = self._workspace.load(model)(values) if model else values
        runtime = self._workspace.runtime
        ran_in = runtime.ran_in if model and model.arithmetic(runtime) else []
        return [
            (wave, facts | {"precision": precision})
            for wave, (_, facts), precision in zip_longest(waves, batch, ran_in)
        ]


@lru_cache(maxsize=4096)
def _is_short(recording: Recording) -> bool:
    return seconds_of(recording) <= SHORT_SECONDS


def _are_short(clip: Clip) -> bool:
    return _is_short(clip.source) and _is_short(clip.reference)


@dataclass(frozen=True)
class Rounded:
    pcm: Pcm  # as it would be saved
    wave: Wave  # the same, as judges hear it
    facts: Facts


def rounded(made: Made | Exception) -> Rounded | Exception:
    """Round to 16 bits and hash. Any thread may do this."""
    if isinstance(made, Exception):
        return made
    try:
        pcm, clipped = audio.quantise(made[0])
    except UserError as error:
        return error
    facts = {"audio": audio.content_hash(pcm), "clipped": clipped, "precision": None} | made[1]
    return Rounded(pcm, audio.from_pcm(pcm), facts)


def save(workspace: Workspace, clip: Clip, result: Rounded) -> None:
    store, key = workspace.store, audio_key(result.facts["audio"])
    store.put(clip.key, result.facts)
    if clip.keep and store.get(key) is None:
        store.put(key, {"pcm": result.pcm})
