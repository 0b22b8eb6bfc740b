"""Having the judges hear a batch of clips, and storing their verdicts."""

from collections.abc import Sequence
from typing import Any

from statevc.compute.stopwatch import stage
from statevc.io.audio import Wave
from statevc.io.errors import UserError, describe
from statevc_bench.judges.own import OwnJudge
from statevc_bench.run.clips import Clip, Failures, judged_key
from statevc_bench.run.encoding import each_or_error
from statevc_bench.run.own_code import trace
from statevc_bench.run.workspace import Workspace
from statevc_bench.scores.measures import Judge


def judge_clips(workspace: Workspace, clips: Sequence[Clip], waves: dict[str, Wave]) -> Failures:
    """`waves` has the audio of the clips that were made, by key."""
    failures: Failures = {}
    for judge, name in {
        judge: name for clip in clips for judge, name in clip.judges.items()
    }.items():
        heard = {c.key: waves[c.key] for c in clips if judge in c.judges and c.key in waves}
        with stage(name):
            failures |= _judge(workspace, judge, heard)
    return failures


def _judge(workspace: Workspace, judge: Judge, made: dict[str, Wave]) -> Failures:
    """Judge each distinct audio, of these clips by key, that the store has no verdict on."""
    digests = {key: workspace.store.get(key)["audio"] for key in made}
    new = {
        digest: made[key]
        for key, digest in digests.items()
        if workspace.store.get(judged_key(workspace, judge, digest)) is None
    }
    if not new:
        return {}
    if isinstance(judge, OwnJudge):
        name, verdicts = judge.code.name, [_ask(workspace, judge, wave) for wave in new.values()]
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


def _ask(workspace: Workspace, judge: OwnJudge, wave: Wave) -> Any:
    try:
        with workspace.sessions.using(judge.code, is_judge=True) as session:
            value = judge.score(
                session, wave, workspace.content_seed(judge.source, judge.reference)
            )
    except UserError as error:
        return error
    numbers = [] if value is None else [value]
    return {"value": value, "trace": trace(numbers, session.modules, workspace.store)}
