"""What run.json says about a run: what was asked, and with what code and machine."""

import dataclasses
import datetime
import json
import platform
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from statevc.compute.runtime import Model
from statevc.compute.stopwatch import Stopwatch
from statevc.io.files import sha256
from statevc_bench.corpora.pairs import Pair, digest
from statevc_bench.results.formats import FORMAT
from statevc_bench.results.run import PROTOCOL, system_record
from statevc_bench.run.clips import parts_of
from statevc_bench.run.fitting import Fitting, is_fitted
from statevc_bench.run.plan import Plan
from statevc_bench.run.setup import Setup
from statevc_bench.run.workspace import Workspace
from statevc_bench.scores.scoring import in_table_order
from statevc_bench.scores.scripts import stray_scripts
from statevc_bench.store import keys
from statevc_bench.systems.command import Command
from statevc_bench.systems.own import OwnCode, code_of
from statevc_bench.systems.sessions import Live, UserClass
from statevc_bench.systems.system import System
from statevc_bench.systems.worker import is_users

STAGES = ("load", "encode", "convert", "vocode", "asr", "speaker")


def describe_setup(setup: Setup, fitting: Fitting | None) -> dict[str, Any]:
    """What was asked for."""
    return {
        "format": FORMAT,
        "protocol": PROTOCOL,
        "experiment": setup.experiment,
        "stack": setup.stack,
        "corpus": setup.corpus.title,
        "left_out": setup.left_out,
        "compare_to": setup.compare_to,
        "overrides": setup.overrides,
        "config_dir": setup.config_dir,
        "config": setup.resolved,
        "metrics": [dataclasses.asdict(metric) for metric in setup.metrics],
        "systems": [
            system_record(s) | {"fit": fitting.describe() if fitting and is_fitted(s) else None}
            for s in setup.systems
        ],
        "outputs": [dataclasses.asdict(output) for output in setup.outputs],
    }


def describe_pairs(setup: Setup, every_pair: Sequence[Pair], seed: int) -> dict[str, Any]:
    pairs = setup.chosen(every_pair, seed)
    return {
        "set": setup.pair_set,
        "count": len(pairs),
        "of": len(every_pair),
        "seed": seed,
        "sha256": digest(pairs),
        "sha256_of_all": digest(every_pair),
        "without_text": sum(pair.source.text is None for pair in pairs),
        "kept": len(pairs[: setup.keep]),
    }


def describe_scores(
    setup: Setup, workspace: Workspace, plan: Plan, scores: pd.DataFrame, languages: set[str]
) -> dict[str, Any]:
    """What the scores mean, and what they rest on."""
    spoken = map(setup.scoring.language_of, plan.spoken())
    texts = scores["normalised_text"], scores["normalised_hypothesis"]
    judges = [measure.judge for measure in setup.measures]
    arithmetics = [own.arithmetic(workspace.runtime) for own in judges if isinstance(own, Model)]

    def weights_of(system: System) -> list[str]:
        """The files on which its SIM, WER and CER depend."""
        parts = parts_of(system.method, workspace) + judges[:2]
        own = dict.fromkeys(w for part in parts if isinstance(part, Model) for w in part.weights)
        return [workspace.weights(weights)["file"] for weights in own]

    return {
        "scoring": setup.scoring.describe(languages),
        "metrics": [*map(dataclasses.asdict, in_table_order(setup.metrics, languages))],
        "left_out": [*setup.left_out, *stray_scripts(zip(spoken, *texts, strict=True))],
        "weights_of": {system.name: weights_of(system) for system in setup.systems},
        "precision": sorted(filter(None, {*scores["precision"], *arithmetics})) or ["fp32"],
    }


def describe_work(setup: Setup, workspace: Workspace, needed: int, computed: int) -> dict[str, Any]:
    """With what, and where, it was done. `needed` and `computed` count clips."""

    ours = keys.source_root("statevc")

    def judge(model: Any) -> dict[str, Any]:
        if isinstance(model, UserClass):
            code = sha256(Path(model.about["file"])) if model.about["file"] else None
            return {
                "judge": model.name,
                "revision": model.revision,
                "code": code,
                "arguments": json.loads(model.arguments),
            }
        hashes = [workspace.weights(weights)["sha256"] for weights in model.weights]
        return {"judge": type(model).__name__, **dataclasses.asdict(model), "weights": hashes}

    return {
        "finished": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "judges": {metric.name: judge(m.judge) for m in setup.measures for metric in m.metrics},
        "clips": {"needed": needed, "computed": computed},
        "commit": commit(ours) if (ours / ".git").exists() else None,
        "own_code": [_own(code, setup) for code in setup.own_code],
        "versions": versions(),
        "hardware": workspace.worker_hardware or setup.runtime.hardware(computed > 0),
    }


def _own(code: OwnCode, setup: Setup) -> dict[str, Any]:
    systems = [system.name for system in setup.systems if code_of(system.method) == code]
    about = {"name": code.name, "systems": systems, "revision": code.revision}
    if isinstance(code, Live):
        return about
    if isinstance(code, Command):
        return about | {"commit": commit(Path(code.working_dir))}
    file = code.about["file"]
    in_repository = file and is_users(file) and commit(Path(file).parent)
    return about | {"commit": in_repository or None, "versions": code.about["versions"]}


def describe_local(setup: Setup, pairs: Sequence[Pair]) -> dict[str, Any]:
    """local.json: what making audio again needs to know of this machine."""
    heard = {u for pair in pairs for u in (pair.source, pair.reference, *pair.held_out)}
    paths = dict(sorted((u.id, str(u.path.absolute())) for u in heard))
    return {
        "overrides": setup.overrides,
        "config_dir": setup.config_dir,
        "cache_dir": setup.cache_dir.absolute(),
        "paths": paths,
    }


def seconds_so_far(watch: Stopwatch) -> dict[str, float]:
    watch.settle()
    seconds = dict.fromkeys(STAGES, 0.0) | watch.seconds | {"total": watch.total}
    return {name: round(value, 3) for name, value in seconds.items()}


def commit(root: Path) -> str | None:
    """The commit of the repository that `root` is in, marked if it has changes."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return result.stdout.strip()


def versions() -> dict[str, str]:
    names = sorted({"statevc-bench", "hydra-core", "pandas", *keys.LIBRARIES.values()})
    found = {name: version for name in names if (version := keys.version(name))}
    return {"python": platform.python_version(), **found}
