"""Making clips: encode once, then convert, vocode and judge in bounded batches."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from statevc.compute.memory import keep_freed_memory, return_freed_memory
from statevc.compute.runtime import AnyModel
from statevc.compute.stopwatch import stage
from statevc.features import FeatureMethod
from statevc.io import audio
from statevc.io.audio import Pcm
from statevc.io.errors import describe
from statevc.io.wording import counted
from statevc_baselines.interfaces import WaveformMethod
from statevc_bench.corpora.recordings import Recording
from statevc_bench.run.clips import Clip, audio_key, judged_key
from statevc_bench.run.encoding import Encodings, each_or_error
from statevc_bench.run.pacing import paced
from statevc_bench.run.rendering import Renderer
from statevc_bench.run.scouts import common_cause, scouts_of
from statevc_bench.run.workspace import Workspace
from statevc_bench.systems.loading import OwnError

log = logging.getLogger("statevc")
Failures = dict[str, str]  # the cause, by clip key
CPU_BATCH, GPU_BATCH = 16, 64  # clips


def in_work_order(clips: Iterable[Clip]) -> list[Clip]:
    """By source, then reference: one pair's systems share fits, and a batch has equal lengths."""
    return sorted(
        clips, key=lambda c: (c.source.paths, c.reference.paths, c.reference.samples or 0)
    )


class Pipeline:
    def __init__(self, workspace: Workspace) -> None:
        keep_freed_memory()
        self._workspace = workspace
        self._encodings = Encodings(workspace)

    def encode(self, clips: Sequence[Clip], references_only: bool = False) -> None:
        """Encode what the clips need. A broken encoder of the stack ends the run."""
        backbone = self._workspace.backbone
        needed: defaultdict[AnyModel, list[Recording]] = defaultdict(list)
        for clip in clips:
            if isinstance(clip.method, WaveformMethod):
                encoders = clip.method.source_encoder, clip.method.reference_encoder
            elif clip.method is not None:
                encoders = backbone.encoder, backbone.encoder
            else:
                continue
            if not references_only:
                needed[encoders[0]].append(clip.source)
            if not references_only or clip.reference != clip.source:
                needed[encoders[1]].append(clip.reference)
        if self._encodings.missing(backbone.encoder, needed[backbone.encoder]):
            self._workspace.load(backbone.encoder)
        for encoder, recordings in needed.items():
            self._encodings.prepare(encoder, recordings)

    def run(self, clips: Sequence[Clip], advance: Callable[[int], object]) -> Failures:
        """Make and judge the clips. A clip's failure is returned, and the rest go on."""
        scouts = scouts_of(clips)
        first = {clip.key for own in scouts.values() for clip in own}
        failures = self._run([clip for clip in clips if clip.key in first], advance)
        rest = [clip for clip in clips if clip.key not in first]
        for maker, own in scouts.items():
            if cause := common_cause(own, failures):
                skipped = [clip.key for clip in rest if clip.maker == maker]
                cause = f"not tried, since the first {len(own)} failed alike: {cause}"
                log.error("error: %s %s", counted(len(skipped), "clip"), cause)
                failures |= dict.fromkeys(skipped, cause)
                advance(len(skipped))
        return failures | self._run([clip for clip in rest if clip.key not in failures], advance)

    def _run(self, clips: Sequence[Clip], advance: Callable[[int], object]) -> Failures:
        workspace, failures = self._workspace, {}
        with stage("load"):
            budget = GPU_BATCH if workspace.runtime.device.type == "cuda" else CPU_BATCH
        if any(isinstance(clip.method, FeatureMethod) for clip in clips):
            workspace.load(workspace.backbone.vocoder)
        renderer = Renderer(workspace, self._encodings)
        for batch in paced(clips, budget):
            made = []
            for clip, result in zip(batch, renderer.render(batch), strict=True):
                if isinstance(result, OwnError) and result.original:
                    raise result.original
                if isinstance(result, Exception):
                    failures[clip.key] = describe(result)
                    continue
                pcm, facts = result
                digest = audio.content_hash(pcm)
                workspace.store.put(clip.key, {"audio": digest, **facts})
                if clip.keep and workspace.store.get(audio_key(digest)) is None:
                    workspace.store.put(audio_key(digest), {"pcm": pcm})
                made.append((clip, digest, pcm))
            return_freed_memory()  # clips of many lengths fragment the heap
            judges = {judge: name for clip in batch for judge, name in clip.judges.items()}
            for judge, name in judges.items():
                with stage(name):
                    failures |= self._judge(judge, [c for c in made if judge in c[0].judges])
            workspace.store.checkpoint()
            advance(len(batch))
        return failures

    def _judge(self, judge: AnyModel, made: Sequence[tuple[Clip, str, Pcm]]) -> Failures:
        """Judge each distinct audio that the store has no verdict on."""
        workspace = self._workspace
        new = {
            digest: audio.from_pcm(pcm)
            for _, digest, pcm in made
            if workspace.store.get(judged_key(workspace, judge, digest)) is None
        }
        if not new:
            return {}
        causes = {}
        verdicts = each_or_error(workspace.load(judge), [*new.values()])
        for digest, verdict in zip(new, verdicts, strict=True):
            if isinstance(verdict, Exception):
                causes[digest] = f"{type(judge).__name__}: {describe(verdict)}"
            else:
                workspace.store.put(judged_key(workspace, judge, digest), verdict)
        return {clip.key: causes[digest] for clip, digest, _ in made if digest in causes}
