"""Making clips: encode once, then convert, vocode and judge in bounded batches."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, nullcontext, suppress

from statevc.compute.memory import keep_freed_memory, return_freed_memory
from statevc.compute.runtime import AnyModel, Model
from statevc.compute.stopwatch import stage
from statevc.features import FeatureMethod
from statevc.io import audio
from statevc.io.errors import describe
from statevc.io.wording import counted
from statevc_baselines.interfaces import WaveformMethod
from statevc_bench.corpora.recordings import Recording
from statevc_bench.judges.own import OwnJudge
from statevc_bench.run.clips import Clip, Failures, stored_audio, stored_verdict
from statevc_bench.run.commands import run_command
from statevc_bench.run.edits import StoredEdits, transcripts
from statevc_bench.run.encoding import Encodings
from statevc_bench.run.helpers import Helpers, helper_count
from statevc_bench.run.judging import judge_clips
from statevc_bench.run.pacing import paced
from statevc_bench.run.rendering import Made, Renderer, Rounded, rounded, save
from statevc_bench.run.scouts import common_cause, scouts_of
from statevc_bench.run.workspace import Workspace
from statevc_bench.systems.command import Command
from statevc_bench.systems.own import OwnCode, OwnFeatures, code_of

log = logging.getLogger("statevc")
Results = dict[str, Rounded | Exception]  # by clip key
CPU_BATCH, GPU_BATCH = 32, 256  # clips
AHEAD = 512  # clips past the batch under way, whose mixtures the helpers may fit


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
        self._edits = StoredEdits(workspace.store)
        self._helpers: Helpers | None = None

    def construct(self, clips: Sequence[Clip]) -> None:
        """Make each of the users' objects once, so that a constructor's error costs no work."""
        judges = {
            judge.code for clip in clips for judge in clip.judges if isinstance(judge, OwnJudge)
        }
        due = [c for c in clips if code_of(c.method) and stored_audio(self._workspace, c) is None]
        for code in [*judges, *reversed(_by_code(due))]:  # the first to run stays open
            if code and not isinstance(code, Command):
                with self._workspace.sessions.using(code, is_judge=code in judges) as session:
                    session.start()

    def encode(self, clips: Sequence[Clip], references_only: bool = False) -> None:
        """Encode what the clips need. A broken encoder of the stack ends the run."""
        backbone = self._workspace.backbone
        needed: defaultdict[AnyModel, list[Recording]] = defaultdict(list)
        for clip in clips:
            if isinstance(clip.method, WaveformMethod):
                encoders = clip.method.source_encoder, clip.method.reference_encoder
            elif isinstance(clip.method, FeatureMethod | OwnFeatures):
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

    @contextmanager
    def helped(self, clips: Sequence[Clip]) -> Iterator[None]:
        """Have helpers, if the clips are worth them. They start while the block encodes."""
        with stage("load"):
            count = helper_count(self._workspace.runtime, len(clips))
        with closing(Helpers(count)) if count else nullcontext() as self._helpers:
            yield
            self._edits.collect(wait=True)
        self._helpers = None

    def run(self, clips: Sequence[Clip], advance: Callable[[int], object]) -> Failures:
        """Make and judge the clips. A clip's failure is returned, and the rest go on."""
        if self._helpers:  # which may still be starting, so load the judges meanwhile
            for judge in self._judges_with_work(clips):
                with suppress(Exception):  # its turn will raise it again
                    self._workspace.load(judge)
            self._helpers.wait()
        failures: Failures = {}
        for code, own in _by_code(clips).items():
            if code is None or isinstance(code, Command):
                self._workspace.sessions.release_system()
            if isinstance(code, Command):
                failures |= run_command(self._workspace, code, own)
                advance(sum(clip.key in failures for clip in own))
            failures |= self._scouts_first([c for c in own if c.key not in failures], advance)
        return failures

    def _judges_with_work(self, clips: Sequence[Clip]) -> set[AnyModel]:
        return {
            judge
            for clip in clips
            for judge in clip.judges
            if isinstance(judge, Model) and stored_verdict(self._workspace, clip, judge) is None
        }

    def _scouts_first(self, clips: Sequence[Clip], advance: Callable[[int], object]) -> Failures:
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
        workspace, helpers = self._workspace, self._helpers
        failures: Failures = {}
        vocoded = (clip for clip in clips if isinstance(clip.method, FeatureMethod | OwnFeatures))
        if any(stored_audio(workspace, clip) is None for clip in vocoded):
            workspace.load(workspace.backbone.vocoder)  # a broken one ends the run
        renderer = Renderer(workspace, self._encodings)
        waiting: list[tuple[list[Clip], Future[Results]]] = []
        reached = started = 0
        for batch in self._batches(clips):
            missing = [clip for clip in batch if stored_audio(workspace, clip) is None]
            if not helpers:
                failures |= self._complete(
                    batch, _rounded(missing, renderer.render(missing)), advance
                )
                continue
            reached += len(batch)
            ahead, started = clips[started : reached + AHEAD], reached + AHEAD
            renderer.start(
                [c for c in ahead if stored_audio(workspace, c) is None], helpers.processes
            )
            # The thread rounds and hashes this batch while the judges hear the one before.
            rounding = helpers.thread.submit(_rounded, missing, renderer.render(missing))
            for earlier, results in waiting:
                failures |= self._complete(earlier, results.result(), advance)
            waiting = [(batch, rounding)]
        for last, results in waiting:
            failures |= self._complete(last, results.result(), advance)
        return failures

    def _batches(self, clips: Sequence[Clip]) -> Iterator[list[Clip]]:
        with stage("load"):
            import torch

            if self._workspace.runtime.device.type == "cuda":
                return paced(clips, GPU_BATCH)
        if any(code_of(clip.method) for clip in clips):  # users' code takes them one by one
            return paced(clips, CPU_BATCH)
        threads = torch.get_num_threads()
        return paced(clips, math.ceil(CPU_BATCH / threads) * threads, threads)

    def _complete(
        self, batch: list[Clip], results: Results, advance: Callable[[int], object]
    ) -> Failures:
        """Store and judge a batch. A clip without a result has its audio in the store."""
        workspace, failures, waves = self._workspace, {}, {}
        for clip in batch:
            if isinstance(result := results.get(clip.key), Exception):
                failures[clip.key] = describe(result)
            elif result:
                save(workspace, clip, result)
                waves[clip.key] = result.wave
            elif (pcm := stored_audio(workspace, clip)) is not None:
                waves[clip.key] = audio.from_pcm(pcm)
        if not self._helpers:
            return_freed_memory()  # a CPU's activations for clips of many lengths fragment the heap
        failures |= judge_clips(workspace, batch, waves)
        if self._helpers:
            self._edits.collect()
            self._edits.start(transcripts(workspace, batch), self._helpers.processes)
        workspace.store.checkpoint()
        advance(len(batch))
        return failures


def _rounded(clips: list[Clip], made: list[Made | Exception]) -> Results:
    return {clip.key: rounded(own) for clip, own in zip(clips, made, strict=True)}


def _by_code(clips: Sequence[Clip]) -> dict[OwnCode | None, list[Clip]]:
    """The clips of each of the users' systems, and last those of ours."""
    groups: defaultdict[OwnCode | None, list[Clip]] = defaultdict(list)
    for clip in clips:
        groups[code_of(clip.method)].append(clip)
    return dict(sorted(groups.items(), key=lambda group: group[0] is None))
