"""Finding, or making again, the audio that a run scored but didn't keep."""

import dataclasses
import secrets
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from statevc.io import audio
from statevc.io.audio import Pcm, Wave
from statevc.io.errors import UserError
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.corpora.pairs import Pair, digest
from statevc_bench.corpora.recordings import fingerprint, same_audio
from statevc_bench.corpora.splits import fetch_splits
from statevc_bench.results.carrying import SIM_TOLERANCE
from statevc_bench.results.privacy import GAP
from statevc_bench.results.run import Run, input_path
from statevc_bench.run.clips import audio_key
from statevc_bench.run.launch.base import Inline
from statevc_bench.run.runner import Runner
from statevc_bench.run.setup import Setup
from statevc_bench.store.segments import Store

ClipId = tuple[str, str, str]  # system, source, reference
HINT = (
    "Run this from the folder that the run was started in, or correct its paths with "
    "--set data.root=..."
)


class Remaker:
    """Works by the run's own command, with `overrides` after it."""

    def __init__(self, run: Run, overrides: Sequence[str]) -> None:
        self._run, self._overrides = run, overrides

    @cached_property
    def _setup(self) -> Setup:
        local, record = self._run.local, self._run.record
        given = local.get("overrides") or [own for own in record["overrides"] if GAP not in own]
        configs = Configs(Path(local["config_dir"]) if local.get("config_dir") else None)
        return load_setup(expand([*given, *self._overrides], multirun=False)[0], configs)

    @cached_property
    def _pairs(self) -> dict[tuple[str, str], Pair]:
        corpus, cache_dir, listed = (
            self._setup.corpus,
            self._setup.cache_dir,
            self._run.record["pairs"],
        )
        fetch_splits(corpus.splits(cache_dir))
        pairs = corpus.pairs(listed["seed"], cache_dir)
        if digest(pairs) != listed["sha256_of_all"]:
            raise UserError("its command now gives other pairs")
        return {(pair.source.id, pair.reference.id): pair for pair in pairs}

    def real_speech(self, role: str, source: str, reference: str) -> Wave:
        """Return a pair's `source`, `reference` or real `target` speech, as the run heard it."""
        run, row = self._run, self._run.by_pair[source, reference]
        if (kept := run.folder / input_path(row[role])).is_file():
            return audio.read(kept)
        path, known = (
            Path(run.local.get("paths", {}).get(row[role], "")),
            row[f"{role}_fingerprint"],
        )
        if not (path.is_file() and same_audio(fingerprint(path), known)):
            pair = self._pairs[source, reference]
            path = (pair.real_target if role == "target" else getattr(pair, role)).path
            if not same_audio(fingerprint(path), known):
                raise UserError(f"{path}: is not the recording that the run had")
        return audio.from_pcm(audio.quantise(audio.read(path))[0])

    def conversions(self, wanted: set[ClipId]) -> Iterator[tuple[ClipId, Pcm]]:
        """Take these from the store. Convert the rest again, and check that they are the same."""
        scored = self._run.scores.set_index(["system", "source", "reference"])[["sim", "audio"]]
        rows: dict[Any, Any] = scored.loc[sorted(wanted)].to_dict("index")
        if cache_dir := self._run.local.get("cache_dir"):
            store = Store(Path(cache_dir), read_only=True)
            kept = {clip: store.get(audio_key(row["audio"])) for clip, row in rows.items()}
            yield from ((clip, own["pcm"]) for clip, own in kept.items() if own)
            rows = {clip: row for clip, row in rows.items() if not kept[clip]}
        if rows:
            yield from self._converted(rows)

    def _converted(self, wanted: dict[ClipId, Any]) -> Iterator[tuple[ClipId, Pcm]]:
        names = {system for system, _, _ in wanted}
        systems = [system for system in self._setup.systems if system.name in names]
        if len(systems) != len(names):
            raise UserError("its command now gives other systems")
        setup = dataclasses.replace(
            self._setup,
            systems=systems,
            measures=self._setup.measures[:1],  # SIM
            checks_language=False,
            keep=None,
            launcher=Inline(),
        )
        with Runner(setup) as runner:
            runner.fetch()
            for code in setup.own_code:
                runner.workspace.begin(code, secrets.token_hex(16))
            plan = runner.plan([self._pairs[ids] for ids in sorted({c[1:] for c in wanted})])
            for row in plan.rows(runner.work(plan.unfinished())):
                clip = row["system"], row["source"], row["reference"]
                if clip in wanted and (row["error"] or not self._is_scored(row, wanted[clip])):
                    cause = row["error"] or "it no longer gives the audio that was scored"
                    raise UserError(f"{clip[0]} on {clip[1]}: {cause}")
            for system, pair, pcm in plan.kept_audio():
                yield (system.name, pair.source.id, pair.reference.id), pcm

    def _is_scored(self, new: Any, old: Any) -> bool:
        if old["audio"] and not self._run.systems[new["system"]].is_repeatable:
            return bool(new["audio"] == old["audio"])
        return bool(abs(new["sim"] - old["sim"]) <= SIM_TOLERANCE)
