"""What run.json says about a run."""

import dataclasses
import datetime
from collections.abc import Sequence
from typing import Any

from statevc.compute.stopwatch import Stopwatch
from statevc.io.files import sha256
from statevc_bench.config.setup import RunConfig
from statevc_bench.corpora.pairs import Pair, digest
from statevc_bench.results.saved import FORMAT, PROTOCOL, Results, system_record
from statevc_bench.run import provenance
from statevc_bench.run.fitting import Fitting
from statevc_bench.run.workspace import Workspace
from statevc_bench.store import keys

STAGES = ("load", "encode", "convert", "vocode", "asr", "speaker")


def describe_config(config: RunConfig, fitting: Fitting | None) -> dict[str, Any]:
    """What was asked for."""
    experiment = config.experiment
    return {
        "format": FORMAT,
        "protocol": PROTOCOL,
        "experiment": experiment.name,
        "stack": config.stack,
        "corpus": config.corpus.title,
        "left_out": experiment.left_out,
        "compare_to": config.compare_to,
        "overrides": config.overrides,
        "config_dir": config.config_dir,
        "config": config.resolved,
        "metrics": [dataclasses.asdict(metric) for metric in config.metrics],
        "systems": [
            system_record(s) | {"fit": fitting.describe() if fitting and s.fitted else None}
            for s in experiment.systems
        ],
        "outputs": [dataclasses.asdict(output) for output in experiment.outputs],
    }


def describe_pairs(config: RunConfig, every_pair: Sequence[Pair], seed: int) -> dict[str, Any]:
    pairs = every_pair[: config.limit]
    return {
        "count": len(pairs),
        "of": len(every_pair),
        "seed": seed,
        "sha256": digest(pairs),
        "sha256_of_all": digest(every_pair),
        "without_text": sum(pair.source.text is None for pair in pairs),
        "kept": len(pairs[: config.keep]),
    }


def describe_work(
    config: RunConfig, workspace: Workspace, needed: int, computed: int
) -> dict[str, Any]:
    """With what, and where, it was done. `needed` and `computed` count clips."""

    def judge(model: Any) -> dict[str, Any]:
        hashes = [workspace.weights(weights)["sha256"] for weights in model.weights]
        return {"judge": type(model).__name__, **dataclasses.asdict(model), "weights": hashes}

    return {
        "finished": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "judges": {metric.name: judge(m.judge) for m in config.measures for metric in m.metrics},
        "clips": {"needed": needed, "computed": computed},
        "commit": provenance.commit(),
        "versions": provenance.versions(),
        "hardware": workspace.worker_hardware or provenance.hardware(config.runtime, computed > 0),
    }


def identify(results: Results) -> str:
    """The same for two runs with the same saved tables. Listeners' ratings belong to an id."""
    return keys.key(
        [sha256(results.folder / name) for name in ("scores.csv", "pairs.tsv")],
        [str(results.record[key]) for key in ("pairs", "weights", "systems", "outputs")],
    )


def seconds_so_far(watch: Stopwatch) -> dict[str, float]:
    watch.switch(watch.switch("other"))  # brings the running stage up to date
    seconds = dict.fromkeys(STAGES, 0.0) | watch.seconds | {"total": watch.total}
    return {name: round(value, 3) for name, value in seconds.items()}
