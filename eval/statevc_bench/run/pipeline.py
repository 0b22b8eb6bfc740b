"""Making clips: encode once, then convert, vocode and judge in bounded batches."""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from statevc.compute.memory import keep_freed_memory, return_freed_memory
from statevc.compute.runtime import AnyModel
from statevc.compute.stopwatch import stage
from statevc.features import FeatureMethod
from statevc.io import audio
from statevc.io.audio import Pcm, Wave
from statevc.io.errors import UserError, describe
from statevc.io.wording import counted
from statevc_baselines.interfaces import WaveformMethod
from statevc_bench.corpora.recordings import Recording
from statevc_bench.judges.own import OwnJudge
from statevc_bench.run.clips import Clip, audio_key, judged_key, stored_audio
from statevc_bench.run.encoding import Encodings, each_or_error
from statevc_bench.run.own_code import trace
from statevc_bench.run.pacing import paced
from statevc_bench.run.rendering import Rendered, Renderer, rendered
from statevc_bench.run.scouts import common_cause, scouts_of
from statevc_bench.run.workspace import Workspace
from statevc_bench.scores.measures import Judge
from statevc_bench.systems.command import Command
from statevc_bench.systems.own import OwnCode, OwnFeatures, code_of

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

    def run(self, clips: Sequence[Clip], advance: Callable[[int], object]) -> Failures:
        """Make and judge the clips. A clip's failure is returned, and the rest go on."""
        failures: Failures = {}
        for code, own in _by_code(clips).items():
            if code is None or isinstance(code, Command):
                self._workspace.sessions.release_system()
            if isinstance(code, Command):
                failures |= self._run_command(code, own)
                advance(sum(clip.key in failures for clip in own))
            failures |= self._scouts_first([c for c in own if c.key not in failures], advance)
        return failures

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
        workspace, failures = self._workspace, {}
        with stage("load"):
            budget = GPU_BATCH if workspace.runtime.device.type == "cuda" else CPU_BATCH
        if any(isinstance(clip.method, FeatureMethod | OwnFeatures) for clip in clips):
            workspace.load(workspace.backbone.vocoder)
        renderer = Renderer(workspace, self._encodings)
        for batch in paced(clips, budget):
            made = {c.key: pcm for c in batch if (pcm := stored_audio(workspace, c)) is not None}
            missing = [clip for clip in batch if clip.key not in made]
            for clip, result in zip(missing, renderer.render(missing), strict=True):
                if isinstance(result, Exception):
                    failures[clip.key] = describe(result)
                else:
                    made[clip.key] = self._save(clip, result)
            return_freed_memory()  # clips of many lengths fragment the heap
            judges = {judge: name for clip in batch for judge, name in clip.judges.items()}
            for judge, name in judges.items():
                heard = {c.key: made[c.key] for c in batch if judge in c.judges and c.key in made}
                with stage(name):
                    failures |= self._judge(judge, heard)
            workspace.store.checkpoint()
            advance(len(batch))
        return failures

    def _save(self, clip: Clip, result: Rendered) -> Pcm:
        (pcm, facts), store = result, self._workspace.store
        store.put(clip.key, facts)
        if clip.keep and store.get(audio_key(facts["audio"])) is None:
            store.put(audio_key(facts["audio"]), {"pcm": pcm})
        return pcm

    def _run_command(self, command: Command, clips: Sequence[Clip]) -> Failures:
        """Have it convert the clips whose audio the store lacks, and store that."""
        workspace, failures, rows = self._workspace, {}, {}
        missing = {clip.key: clip for clip in clips if stored_audio(workspace, clip) is None}
        workspace.sessions.logs.mkdir(parents=True, exist_ok=True)
        with stage("convert"), tempfile.TemporaryDirectory(dir=workspace.sessions.logs) as name:
            scratch, files = Path(name).resolve(), dict[Recording, Path]()
            for key, clip in missing.items():
                try:
                    for side in {clip.source, clip.reference} - files.keys():
                        workspace.check_readable(side)
                        files[side] = side.as_file(scratch / f"input-{len(files)}.wav")
                    rows[key] = files[clip.source], files[clip.reference]
                except UserError as error:
                    failures[key] = str(error)
            for key, file in command.convert(rows, scratch, workspace.sessions.log(command)):
                try:
                    if isinstance(file, str):
                        raise UserError(file)
                    wave = audio.read(file, may_be_silent=True)
                    self._save(
                        missing[key], rendered(wave, {"trace": trace(wave, {}, workspace.store)})
                    )
                    failures.pop(key, None)
                except UserError as error:
                    failures[key] = str(error)
                workspace.store.checkpoint()
        return failures

    def _judge(self, judge: Judge, made: dict[str, Pcm]) -> Failures:
        """Judge each distinct audio, of these clips by key, that the store has no verdict on."""
        workspace = self._workspace
        digests = {key: workspace.store.get(key)["audio"] for key in made}
        new = {
            digest: audio.from_pcm(made[key])
            for key, digest in digests.items()
            if workspace.store.get(judged_key(workspace, judge, digest)) is None
        }
        if not new:
            return {}
        if isinstance(judge, OwnJudge):
            name, verdicts = judge.code.name, [self._ask(judge, wave) for wave in new.values()]
        else:
            name, verdicts = (
                type(judge).__name__,
                each_or_error(workspace.load(judge), [*new.values()]),
            )
        causes = {}
        for digest, verdict in zip(new, verdicts, strict=True):
            if isinstance(verdict, Exception):
                causes[digest] = f"{name}: {describe(verdict)}"
            else:
                workspace.store.put(judged_key(workspace, judge, digest), verdict)
        return {key: causes[digest] for key, digest in digests.items() if digest in causes}

    def _ask(self, judge: OwnJudge, wave: Wave) -> Any:
        workspace = self._workspace
        try:
            with workspace.sessions.using(judge.code, is_judge=True) as session:
                value = judge.score(
                    session, wave, workspace.content_seed(judge.source, judge.reference)
                )
        except UserError as error:
            return error
        numbers = [] if value is None else [value]
        return {"value": value, "trace": trace(numbers, session.modules, workspace.store)}


def _by_code(clips: Sequence[Clip]) -> dict[OwnCode | None, list[Clip]]:
    """The clips of each of the users' systems, and last those of ours."""
    groups: defaultdict[OwnCode | None, list[Clip]] = defaultdict(list)
    for clip in clips:
        groups[code_of(clip.method)].append(clip)
    return dict(sorted(groups.items(), key=lambda group: group[0] is None))
