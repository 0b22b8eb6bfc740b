"""Running jobs: encode once, then convert, vocode and judge in bounded batches."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from statevc.compute.memory import keep_freed_memory, return_freed_memory
from statevc.compute.stopwatch import stage
from statevc.features import FeatureMethod
from statevc.io import audio
from statevc.io.audio import Pcm
from statevc.io.errors import describe
from statevc_baselines.interfaces import WaveformMethod
from statevc_bench.corpora.recordings import Recording
from statevc_bench.run.clips import Job, audio_key, judged_key
from statevc_bench.run.encoding import Encodings, each_or_error
from statevc_bench.run.pacing import paced
from statevc_bench.run.rendering import Renderer
from statevc_bench.run.workspace import AnyModel, Workspace

Failures = dict[str, str]  # the cause, by job key
CPU_BATCH, GPU_BATCH = 16, 64  # clips


def in_work_order(jobs: Iterable[Job]) -> list[Job]:
    """By source, then reference: one pair's systems share fits, and a batch has equal lengths."""
    return sorted(jobs, key=lambda j: (j.source.paths, j.reference.paths, j.reference.samples or 0))


class Pipeline:
    def __init__(self, workspace: Workspace) -> None:
        keep_freed_memory()
        self._workspace = workspace
        self._encodings = Encodings(workspace)

    def encode(self, jobs: Sequence[Job], references_only: bool = False) -> None:
        """Encode what the jobs need. A broken encoder of the stack ends the run."""
        backbone = self._workspace.backbone
        needed: defaultdict[AnyModel, list[Recording]] = defaultdict(list)
        for job in jobs:
            if isinstance(job.method, WaveformMethod):
                encoders = job.method.source_encoder, job.method.reference_encoder
            elif job.method is not None:
                encoders = backbone.encoder, backbone.encoder
            else:
                continue
            if not references_only:
                needed[encoders[0]].append(job.source)
            if not references_only or job.reference != job.source:
                needed[encoders[1]].append(job.reference)
        if self._encodings.missing(backbone.encoder, needed[backbone.encoder]):
            self._workspace.load(backbone.encoder)
        for encoder, recordings in needed.items():
            self._encodings.prepare(encoder, recordings)

    def run(self, jobs: Sequence[Job], advance: Callable[[int], object]) -> Failures:
        """Make and judge the jobs' clips. A job's failure is returned, and the rest go on."""
        workspace, failures = self._workspace, {}
        with stage("load"):
            budget = GPU_BATCH if workspace.runtime.device.type == "cuda" else CPU_BATCH
        if any(isinstance(job.method, FeatureMethod) for job in jobs):
            workspace.load(workspace.backbone.vocoder)
        renderer = Renderer(workspace, self._encodings)
        for batch in paced(jobs, budget):
            clips = []
            for job, result in zip(batch, renderer.render(batch), strict=True):
                if isinstance(result, Exception):
                    failures[job.key] = describe(result)
                    continue
                pcm, clipped = result
                digest = hashlib.sha256(pcm.tobytes()).hexdigest()[:32]
                workspace.store.put(job.key, {"audio": digest, "clipped": clipped})
                if job.keep and workspace.store.get(audio_key(digest)) is None:
                    workspace.store.put(audio_key(digest), {"pcm": pcm})
                clips.append((job, digest, pcm))
            return_freed_memory()  # clips of many lengths fragment the heap
            judges = {judge: name for job in batch for judge, name in job.judges.items()}
            for judge, name in judges.items():
                with stage(name):
                    failures |= self._judge(judge, [c for c in clips if judge in c[0].judges])
            workspace.store.checkpoint()
            advance(len(batch))
        return failures

    def _judge(self, judge: AnyModel, clips: Sequence[tuple[Job, str, Pcm]]) -> Failures:
        """Judge each distinct audio that the store has no verdict on."""
        workspace = self._workspace
        new = {
            digest: audio.from_pcm(pcm)
            for _, digest, pcm in clips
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
        return {job.key: causes[digest] for job, digest, _ in clips if digest in causes}
