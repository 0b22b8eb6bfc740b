"""Making a listening test from a finished run."""

import logging
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from statevc.io import audio
from statevc.io.audio import Wave
from statevc.io.errors import UserError
from statevc.io.wording import check_known, counted
from statevc_bench.listening.loudness import gains
from statevc_bench.listening.remake import HINT, ClipId, Remaker
from statevc_bench.listening.study import Stimulus, Study
from statevc_bench.results.publishing import CORE
from statevc_bench.results.run import Run
from statevc_bench.results.selection import choose_pairs
from statevc_bench.scores.opinions import REAL_SPEECH

log = logging.getLogger("statevc")
REFERENCE = ""  # in place of a system's name: the pair's reference
MAX_CLIPS = 5000
PRACTICE_TRIALS = 3


def create(
    run: Path,
    folder: Path,
    count: int,
    listeners: int,
    seed: int,
    systems: Sequence[str] = (),
    overrides: Sequence[str] = (),
) -> Study:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder}: already exists; a new test needs a new folder")
    results = Run.load(run)
    systems = _systems(results, systems)
    # One pair more than the test needs, to practise on.
    pairs = choose_pairs(_candidates(results, systems), count + 1, seed)
    rated = pairs.head(count)
    if len(rated) < count:
        has = "audio" if "joined" in results.record else "a score"
        cause = f"only {counted(len(rated), 'pair')} with {has} from every system"
        log.warning("warning: %s has %s, so the test has those and not %d", run, cause, count)
    if len(rated) * (len(systems) + 2) > MAX_CLIPS:
        raise UserError(f"{len(rated)} pairs of {len(systems)} systems exceed {MAX_CLIPS} clips")
    try:
        waves = _waves(results, pairs, systems, Remaker(results, overrides))
    except UserError as error:
        raise UserError(
            f"{run}: can't get the audio that it didn't keep: {error}\n{HINT}"
        ) from None

    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".creating-"))  # for its owner only
    try:
        files = _write_clips(waves, staging)
        ids = set(zip(rated["source"], rated["reference"], strict=True))
        last = pairs["source"].iloc[-1], pairs["reference"].iloc[-1]
        practice = [(name, *last) for name in ("source", *systems)][:PRACTICE_TRIALS]
        chosen = [(clip, True) for clip in practice]
        chosen += [(clip, False) for clip in waves if clip[0] != REFERENCE and clip[1:] in ids]
        stimuli = [
            Stimulus(*clip, *files[clip], files[REFERENCE, *clip[1:]][0], practice=is_practice)
            for clip, is_practice in chosen
        ]
        about = {
            "run": str(run.resolve()),
            "run_id": results.record["id"],
            "name": secrets.token_hex(4),
        }
        Study.create(staging, about, stimuli).add_listeners(listeners)
        (staging / "run").mkdir()  # says which audio is rated, whatever becomes of the run
        for name in CORE:
            shutil.copyfile(run / name, staging / "run" / name)
        staging.replace(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return Study(folder)


def _systems(results: Run, chosen: Sequence[str]) -> list[str]:
    """The systems to rate besides real speech: by default, those of the run's first table."""
    check_known(f"{results.folder} has no system", chosen, results.systems)
    names = chosen or [row.system for row in results.outputs[0].rows]
    if not (names := [name for name in dict.fromkeys(names) if name not in REAL_SPEECH]):
        raise UserError(f"{results.folder}: has only real speech, and nothing to compare with it")
    return names


def _candidates(results: Run, systems: Sequence[str]) -> pd.DataFrame:
    """The pairs that every system finished. A joined run can offer only those with audio."""
    if "joined" in results.record:
        pairs = results.first_pairs_with_audio(systems)
    else:
        scores = results.scores[results.scores["system"].isin(systems)]
        finished = (scores["error"] == "").groupby([scores["source"], scores["reference"]]).all()
        pairs = results.pairs.join(finished.rename("whole"), on=["source", "reference"])
        pairs = pairs.query("whole")
    if pairs.empty:
        raise UserError(f"{results.folder}: no pair has audio from all of {', '.join(systems)}")
    return pairs


def _waves(
    results: Run, pairs: pd.DataFrame, systems: Sequence[str], remaker: Remaker
) -> dict[ClipId, Wave]:
    waves, missing = {}, set()
    roles = {"source": "source", REFERENCE: "reference"}
    if pairs["target"].ne("").all():
        roles["target"] = "target"
    else:
        log.warning("warning: not every pair has other speech of its target, so none is an anchor")
    for ids in zip(pairs["source"], pairs["reference"], strict=True):
        for name, role in roles.items():
            waves[name, *ids] = remaker.real_speech(role, *ids)
        for system in systems:
            if (kept := results.folder / results.clip_path(system, *ids)).is_file():
                waves[system, *ids] = audio.read(kept, may_be_silent=True)
            else:
                missing.add((system, *ids))
    for clip, pcm in remaker.conversions(missing) if missing else ():
        waves.setdefault(clip, audio.from_pcm(pcm))
    return waves


def _write_clips(waves: dict[ClipId, Wave], folder: Path) -> dict[ClipId, tuple[str, float]]:
    """Write each clip at the common loudness under a random name. Return names and seconds."""
    # A pair's clips get one length, because each vocoder rounds the length in its own way.
    lengths: dict[tuple[str, ...], int] = {}
    groups = {clip: clip if clip[0] in (REFERENCE, "target") else clip[1:] for clip in waves}
    for clip, wave in waves.items():
        lengths[groups[clip]] = max(lengths.get(groups[clip], 0), len(wave))
    files = {}
    for (clip, wave), gain in zip(waves.items(), gains([*waves.values()]), strict=True):
        name, length = f"{secrets.token_hex(8)}.wav", lengths[groups[clip]]
        pcm, _ = audio.quantise(np.pad(wave * np.float32(gain), (0, length - len(wave))))
        audio.write(folder / "clips" / name, pcm)
        files[clip] = name, length / audio.RATE
    return files
