"""Making again the audio that a run scored but didn't keep."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from statevc.io.audio import Pcm
from statevc.io.errors import UserError
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.corpora.pairs import digest
from statevc_bench.results.run import Run
from statevc_bench.run.launch.base import Inline
from statevc_bench.run.runner import Runner

Clip = tuple[str, str, str]  # system, source, reference
SIM_TOLERANCE = 0.01  # above what another device or precision moves a pair by
HINT = (
    "Run this from the folder that the run was started in, or add overrides such as data.root=..."
)


def remake(results: Run, wanted: set[Clip], overrides: Sequence[str]) -> Iterator[tuple[Clip, Pcm]]:
    """Repeat the run's command on these clips, and check that they still score as they did."""
    record = results.record
    configs = Configs(Path(record["config_dir"]) if record["config_dir"] else None)
    (given,) = expand([*record["overrides"], *overrides], multirun=False)
    try:
        setup = load_setup(given, configs)
        names = {system for system, _, _ in wanted}
        systems = [system for system in setup.systems if system.name in names]
        setup = dataclasses.replace(
            setup,
            systems=systems,
            measures=setup.measures[:1],  # SIM
            keep=None,
            launcher=Inline(),
        )
        with Runner(setup) as runner:
            runner.fetch()
            pairs = setup.corpus.pairs(record["pairs"]["seed"], setup.cache_dir)
            if digest(pairs) != record["pairs"]["sha256_of_all"] or len(systems) != len(names):
                raise UserError("its command now gives other pairs or systems")
            ids = {clip[1:] for clip in wanted}
            plan, fitting = runner.plan([p for p in pairs if (p.source.id, p.reference.id) in ids])
            scored = results.scores.set_index(["system", "source", "reference"])["sim"]
            for row in plan.rows(runner.work(plan, plan.unfinished(), fitting)):
                clip = row["system"], row["source"], row["reference"]
                if row["error"] or abs(row["sim"] - scored[clip]) > SIM_TOLERANCE:
                    cause = row["error"] or "it no longer gives the audio that was scored"
                    raise UserError(f"{clip[0]} on {clip[1]}: {cause}")
            for system, pair, pcm in plan.kept_audio():
                yield (system.name, pair.source.id, pair.reference.id), pcm
    except UserError as error:
        raise UserError(
            f"{results.folder}: can't make the audio that it didn't keep: {error}\n{HINT}"
        ) from None
