"""From one run's overrides to its Setup."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from statevc.compute.runtime import Precision, Runtime
from statevc.io.errors import UserError
from statevc.io.settings import Count, Whole, settings
from statevc.io.wording import unknown
from statevc.weights.locate import home
from statevc_bench.config.compose import Configs
from statevc_bench.config.conditions import check_fair, conditions, made_outside
from statevc_bench.config.experiments import Experiment
from statevc_bench.config.judges import Judges
from statevc_bench.config.objects import build, instantiate
from statevc_bench.corpora.base import Corpus
from statevc_bench.results.formats import stack_name
from statevc_bench.results.layout import check_columns
from statevc_bench.run.launch.base import Inline, Launcher
from statevc_bench.run.setup import Setup


@settings
class _Pairs:
    set: Literal["all", "quick"]
    limit: Count | None
    seed: Annotated[list[Whole], Field(min_length=1)]


@settings
class _Audio:
    keep: Whole | Literal["all"]


_Text = Annotated[str, StringConstraints(min_length=1)]


@settings
class _Top:
    experiment: dict[str, Any]
    method: dict[str, Any]
    stack: dict[str, Any]
    data: dict[str, Any]
    judge: dict[str, Any]
    launcher: dict[str, Any]
    sweep: dict[str, Any]
    pairs: dict[str, Any]
    condition: dict[str, Any]
    audio: dict[str, Any]
    device: Literal["auto", "cpu", "cuda"]
    precision: Precision
    compare_to: _Text | None
    dry_run: bool
    download_only: bool
    skip: list[str] | str
    debug: bool
    speed: bool
    models_dir: _Text | None
    cache_dir: _Text | None
    output_dir: _Text


@settings
class _Stack:
    name: str
    backbone: dict[str, Any]
    speaker_judge: dict[str, Any]
    uscf_rank: Count


def _folder(key: str, value: str | None, default: Path) -> Path:
    path = Path(value).expanduser() if value else default
    if path.exists() and not path.is_dir():
        raise UserError(f"{key}={path}: is a file, and should be a folder")
    return path


def load_setup(
    overrides: Sequence[str], configs: Configs, systems: Mapping[str, Any] | None = None
) -> Setup:
    """`systems` are those given to `evaluate`. They take the place of `method`."""
    resolved = configs.run(overrides)
    top: _Top = build(_Top, resolved, "")
    seed = top.pairs["seed"]
    pairs = build(
        _Pairs, top.pairs | {"seed": seed if isinstance(seed, list) else [seed]}, "pairs."
    )
    keep = build(_Audio, top.audio, "audio.").keep
    stack: _Stack = build(_Stack, top.stack, "stack.")

    corpus: Corpus = instantiate(top.data, "data.")
    if pairs.set == "quick" and not corpus.has_held_out_speech:
        raise UserError("pairs.set=quick is not for a list that fixes its pairs; use pairs.limit")
    given = dict(line.lstrip("+").split("=", 1) for line in overrides)
    experiment = Experiment(resolved, configs, corpus, given, systems)
    names = experiment.systems
    if top.compare_to and top.compare_to not in names:
        raise unknown(f"compare_to={top.compare_to}: no such system", top.compare_to, names)

    asked = conditions(top.condition)
    check_fair([*asked.values()], [*names.values()], top.sweep["reference_seconds"] is not None)
    if len(asked) > 1 and len(set(pairs.seed)) > 1:
        raise UserError("a list of conditions takes one pairs.seed")
    unchecked = [
        f"{system.label} was converted elsewhere, so the run can't check that it had these inputs."
        for system in made_outside([*names.values()])
        if asked["baseline"].levels
    ]

    extra = top.judge["extra"]
    judges: Judges = build(
        Judges, top.judge | {"extra": extra if isinstance(extra, list) else [extra]}, "judge."
    )
    cuts_references = any(system.reference_seconds for system in names.values())
    speaker = instantiate(stack.speaker_judge, "stack.speaker_judge.")
    measures = judges.measures(speaker, cuts_references, top.debug)
    if corpus.is_english and judges.reading.language != "en":
        raise UserError(f"judge.language={judges.language}: {corpus.title} is in English")
    check_columns(experiment.outputs, (own.name for m in measures for own in m.metrics))
    launcher: Launcher = instantiate(top.launcher, "launcher.")
    if top.debug and not isinstance(launcher, Inline):
        raise UserError("debug=true runs in this process: drop `launcher`")
    if top.speed and not launcher.runs_here:
        raise UserError("speed=true times this machine: run it inside an allocation, without Slurm")
    # On a cluster, `cuda` is for the jobs; the login node works with whatever it has.
    device = "any" if top.device != "cpu" and not launcher.runs_here else top.device
    cache_dir = _folder("cache_dir", top.cache_dir, home())
    runtime = Runtime(
        _folder("models_dir", top.models_dir, cache_dir / "models"), device, top.precision
    )
    backbone = instantiate(stack.backbone, "stack.backbone.")
    return Setup(
        experiment=experiment.name,
        systems=[*experiment.systems.values()],
        outputs=experiment.outputs,
        left_out=experiment.left_out + unchecked,
        corpus=corpus,
        conditions=asked,
        stack=stack_name(stack.name, type(backbone).__name__, type(speaker).__name__),
        backbone=backbone,
        measures=measures,
        scoring=judges.scoring(speaker),
        checks_language=not (judges.language or corpus.is_english),
        launcher=launcher,
        runtime=runtime,
        seeds=list(dict.fromkeys(pairs.seed)),
        pair_set=pairs.set,
        limit=pairs.limit,
        keep=None if keep == "all" else keep,
        compare_to=top.compare_to,
        dry_run=top.dry_run,
        download_only=top.download_only,
        speed=top.speed,
        cache_dir=cache_dir,
        output_dir=_folder("output_dir", top.output_dir, Path()),
        overrides=list(overrides),
        config_dir=configs.user_dir,
        resolved=resolved,
    )
