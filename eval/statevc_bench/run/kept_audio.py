"""Saving a run's audio: its first pairs, and each system's worst ones."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import pandas as pd

from statevc.io import audio
from statevc.io.audio import Pcm
from statevc.io.errors import UserError
from statevc.io.wording import counted
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.recordings import Recording
from statevc_bench.results.publishing import publishing
from statevc_bench.results.run import Run, clip_path, input_path
from statevc_bench.results.worst import worst_pairs
from statevc_bench.run.clips import Clip, Clips, Failures, stored_audio
from statevc_bench.run.own_code import agree
from statevc_bench.run.plan import Plan
from statevc_bench.run.workspace import Workspace
from statevc_bench.store import keys
from statevc_bench.systems.system import System

log = logging.getLogger("statevc")
Work = Callable[[list[Clip]], Failures]


def keep_audio(
    run: Run,
    systems: Sequence[System],
    pairs: Sequence[Pair],
    plan: Plan,
    workspace: Workspace,
    work: Work,
) -> None:
    """Write those clips into the run's folder, with their sources and references."""
    if not (first := pairs[: run.record["pairs"]["kept"]]):
        return
    worst = _worst_audio(run.scores, systems, pairs, plan.clips, workspace, work)
    workspace.sessions.close()
    comment = "Made with weights that are not the released ones." if run.unreleased else ""
    kept = [*first, *(pair for _, pair, _ in worst)]
    with publishing(run.folder) as staging:
        for system, pair, pcm in chain(plan.kept_audio(), worst):
            audio.write(staging / clip_path(system.name, pair.name), pcm, comment)
        for utterance in {u for pair in kept for u in (pair.source, pair.reference)}:
            try:
                pcm, _ = audio.quantise(Recording.of(utterance).read())
            except UserError:
                continue  # its pairs have failed, with this cause
            audio.write(staging / input_path(utterance.id), pcm)


def _worst_audio(
    scores: pd.DataFrame,
    systems: Sequence[System],
    pairs: Sequence[Pair],
    clips: Clips,
    workspace: Workspace,
    work: Work,
) -> list[tuple[System, Pair, Pcm]]:
    """Take it from the store, or have `work` convert those pairs again.

    A second conversion is stored under a key of its own and is never judged. If it replaced the
    first, a random method would get another try at exactly its worst pairs.
    """
    by_name = {system.name: system for system in systems}
    by_ids = {(pair.source.id, pair.reference.id): pair for pair in pairs}
    rows = pd.concat(worst_pairs(scores).values())[["system", "source", "reference"]]
    cells = [(by_name[name], by_ids[a, b]) for name, a, b in rows.drop_duplicates().to_numpy()]
    scored = [clips.converted(system, pair) for system, pair in cells]
    again = {
        clip.key: replace(clip, key=keys.key("again", clip.key), judges={}, keep=True)
        for clip in scored
        if stored_audio(workspace, clip) is None
    }
    if missing := [clip for clip in again.values() if stored_audio(workspace, clip) is None]:
        log.info("keeping the worst pairs: %s to make again", counted(len(missing), "clip"))
        work(missing)
        workspace.store.flush()

    found, lost = [], []
    for (system, pair), clip in zip(cells, scored, strict=True):
        kept = again.get(clip.key, clip)
        pcm = stored_audio(workspace, kept)
        if pcm is not None and _is_same(workspace, clip, kept):
            found.append((system, pair, pcm))
        else:
            lost.append(system.name)
    for name in dict.fromkeys(lost):
        log.warning(
            "warning: %s did not give the scored audio again for %d of its worst pairs, so they "
            "can't be heard. audio.keep=all keeps every pair as it is scored",
            *(name, lost.count(name)),
        )
    return found


def _is_same(workspace: Workspace, scored: Clip, kept: Clip) -> bool:
    """Our own methods repeat themselves but for rounding. A user's leaves a trace to compare."""
    first, second = (workspace.store.get(clip.key) for clip in (scored, kept))
    return "trace" not in first or agree(first["trace"], second["trace"])
