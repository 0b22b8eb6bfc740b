"""From systems and pairs to the distinct clips that a run has to make and judge."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from statevc.io.audio import Pcm
from statevc_baselines.interfaces import CorpusFit, WaveformMethod
from statevc_bench.corpora.conditions import Inputs
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.recordings import Recording
from statevc_bench.run.fitting import Fitting
from statevc_bench.run.workspace import Workspace
from statevc_bench.scores.measures import Judge
from statevc_bench.scores.text import Reading
from statevc_bench.store import keys
from statevc_bench.systems.anchors import Existing, Resynthesis, Source, Unchanged
from statevc_bench.systems.command import Command
from statevc_bench.systems.own import OwnAudio
from statevc_bench.systems.system import System

Failures = dict[str, str]  # the cause, by clip key
_RENDERING = Path(__file__).with_name("rendering.py")


@dataclass(slots=True)
class Clip:
    key: str  # in the store: {"audio": the hash of its samples, "clipped": how many were}
    method: Any  # None: the source as it is
    source: Recording
    reference: Recording
    judges: dict[Judge, str] = field(default_factory=dict)  # each with the stage that it is
    keep: bool = False  # whether its audio is wanted
    # What it should say, by recogniser, so that its errors can be counted early.
    texts: dict[Judge, tuple[str, Reading]] = field(default_factory=dict)
    may_be_silent: bool = False
    maker: str = ""  # a hash of everything between the recordings and the clip


def judged_key(workspace: Workspace, judge: Judge, audio: str) -> str:
    return keys.key("judged", workspace.identity(judge), audio)


def audio_key(audio: str) -> str:
    return keys.key("audio", audio)


def stored_verdict(workspace: Workspace, clip: Clip, judge: Judge) -> Any:
    """What `judge` made of the clip's audio, or None."""
    made = workspace.store.get(clip.key)
    return made and workspace.store.get(judged_key(workspace, judge, made["audio"]))


def stored_audio(workspace: Workspace, clip: Clip) -> Pcm | None:
    made = workspace.store.get(clip.key)
    kept = made and workspace.store.get(audio_key(made["audio"]))
    return kept["pcm"] if kept else None


def is_finished(workspace: Workspace, clip: Clip) -> bool:
    made = workspace.store.get(clip.key)
    return (
        made is not None
        and all(stored_verdict(workspace, clip, judge) is not None for judge in clip.judges)
        and not (clip.keep and stored_audio(workspace, clip) is None)
    )


class Clips:
    """Hands out each distinct clip once, however many systems and pairs ask for it."""

    def __init__(self, workspace: Workspace, fitting: Fitting | None, inputs: Inputs) -> None:
        self._workspace, self._fitting, self._inputs = workspace, fitting, inputs
        self.by_key: dict[str, Clip] = {}
        self._recorded: dict[Recording, Clip] = {}
        self._makers: dict[object, str] = {}

    def recorded(self, recording: Recording, may_be_silent: bool = False) -> Clip:
        """A recording, to be judged as it is."""
        if recording not in self._recorded:
            clip = self._clip(None, recording, recording, may_be_silent)
            self._recorded[recording] = clip
        return self._recorded[recording]

    def converted(self, system: System, pair: Pair) -> Clip:
        method, source = system.method, self._inputs.source(pair)
        if isinstance(method, Source):
            return self.recorded(source)
        if isinstance(method, Existing):
            return self.recorded(Recording((method.file(pair),)), not system.anchor)
        if isinstance(method, Resynthesis) or system.strength == 0:
            return self._clip(Unchanged(strength=0), source, source)
        return self._clip(method, source, self._inputs.reference(pair, system.reference_seconds))

    def _clip(
        self, method: Any, source: Recording, reference: Recording, may_be_silent: bool = False
    ) -> Clip:
        digest, maker = self._workspace.digest, self._maker(method)
        key = keys.key("clip", maker, digest(source), digest(reference), may_be_silent)
        if key not in self.by_key:
            clip = Clip(key, method, source, reference, may_be_silent=may_be_silent, maker=maker)
            # It may be random, so whatever wants this clip later must get this very audio.
            clip.keep = isinstance(method, OwnAudio | Command)
            self.by_key[key] = clip
        return self.by_key[key]

    def _maker(self, method: Any) -> str:
        if method not in self._makers:
            parts = [self._workspace.identity(part) for part in parts_of(method, self._workspace)]
            if self._fitting and isinstance(method, CorpusFit):
                parts.append(self._fitting.key(method))
            self._makers[method] = keys.key(parts, keys.own_code(_RENDERING))
        return self._makers[method]


def parts_of(method: Any, workspace: Workspace) -> list[Any]:
    """The method, and the models that run with it."""
    if method is None or isinstance(method, Existing):
        return []
    if isinstance(method, OwnAudio | Command):
        return [method]
    if isinstance(method, WaveformMethod):
        return [method, method.source_encoder, method.reference_encoder]
    return [method, workspace.backbone.encoder, workspace.backbone.vocoder]
