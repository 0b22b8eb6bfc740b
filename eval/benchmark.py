"""One run, from its config to its files."""

import dataclasses
import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eval import keys, provenance
from eval.anchors import Existing
from eval.config.run import RunConfig
from eval.corpora.splits import Split
from eval.fitting import Fitting
from eval.jobs import Job, parts_of
from eval.output_dir import publishing
from eval.pairs import Pair, digest
from eval.pipeline import Failures, in_work_order
from eval.recordings import Recording
from eval.report.build import write_report
from eval.results import (
    FORMAT,
    PROTOCOL,
    Results,
    clip_path,
    input_path,
    pairs_frame,
    scores_frame,
    system_record,
)
from eval.scoring import Plan
from eval.workspace import Workspace
from statevc import audio
from statevc.download import Release, fetch_all
from statevc.errors import UserError, describe
from statevc.files import sha256
from statevc.interfaces import CorpusFit
from statevc.runtime import Model
from statevc.stopwatch import Stopwatch, stage
from statevc.weights import Weights, warn_of_unreleased

MAX_ROWS = 2_000_000
STAGES = ("load", "encode", "convert", "vocode", "asr", "speaker")


class Benchmark:
    def __init__(self, config: RunConfig, workspace: Workspace) -> None:
        self.config, self.workspace = config, workspace
        self.systems = config.experiment.systems
        corpus, cache_dir = config.corpus, config.cache_dir
        fitted = any(system.fitted for system in self.systems)
        self.fit_split = corpus.fitting_split(cache_dir) if fitted else None
        self.splits: list[Split] = [*corpus.splits(cache_dir), *filter(None, [self.fit_split])]
        parts = [part for system in self.systems for part in parts_of(system.method, workspace)]
        parts += [measure.judge for measure in config.measures if self.systems]
        self.weights: list[Weights] = list(
            dict.fromkeys(w for part in parts if isinstance(part, Model) for w in part.weights)
        )

    def downloads(self) -> list[tuple[Release, Path]]:
        """The files that this run needs and doesn't have, each with its folder."""
        wanted = [weights.locate(self.config.runtime.models_dir) for weights in self.weights]
        wanted += [(split.archive, split.root.parent) for split in self.splits if split.archive]
        return [
            (release, folder) for release, folder in wanted if not (folder / release.name).is_file()
        ]

    def fetch(self) -> None:
        fetch_all(self.downloads())
        for split in self.splits:
            split.unpack()

    def plan(self, pairs: Sequence[Pair]) -> tuple[Plan, Fitting | None]:
        config = self.config
        if len(pairs) * len(self.systems) > MAX_ROWS:
            raise UserError(
                f"{len(self.systems)} systems on {len(pairs):,} pairs exceed the limit of "
                f"{MAX_ROWS:,} conversions in a run; set pairs.limit"
            )
        for system in self.systems:
            if isinstance(system.method, Existing):
                system.method.check(list(pairs))
        fitting = Fitting(self.fit_split, self.workspace) if self.fit_split else None
        keep = len(pairs) if config.keep is None else config.keep
        return Plan(self.workspace, self.systems, pairs, config.measures, keep, fitting), fitting

    def run(self, seed: int, output_dir: Path, watch: Stopwatch) -> tuple[Results, str]:
        """Do what the store lacks and write the outputs. Return them, and their tables as text."""
        config = self.config
        with stage("load"):
            output_dir.mkdir(parents=True, exist_ok=True)  # fails now rather than after the work
            self.fetch()
            weights = [self.workspace.weights(each) for each in self.weights]
        warn_of_unreleased(weights)
        every_pair = config.corpus.pairs(seed, config.cache_dir)
        pairs = every_pair[: config.limit]
        plan, fitting = self.plan(pairs)
        jobs = plan.unfinished()
        failures = self.work(plan, jobs, fitting)

        metrics = [metric for measure in config.measures for metric in measure.metrics]
        scores = scores_frame(plan.rows(failures), metrics)
        self.workspace.store.flush()
        record = {
            "format": FORMAT,
            "protocol": PROTOCOL,
            "finished": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "experiment": config.experiment.name,
            "stack": config.stack,
            "corpus": config.corpus.title,
            "pairs": {
                "count": len(pairs),
                "of": len(every_pair),
                "seed": seed,
                "sha256": digest(pairs),
                "sha256_of_all": digest(every_pair),
                "without_text": sum(pair.source.text is None for pair in pairs),
                "kept": len(pairs[: config.keep]),
            },
            "weights": weights,
            "judges": {
                metric.name: self._judge_record(m.judge)
                for m in config.measures
                for metric in m.metrics
            },
            "left_out": config.experiment.left_out,
            "compare_to": config.compare_to,
            "clips": {"needed": len(plan.jobs.by_key), "computed": len(jobs)},
            "commit": provenance.commit(),
            "versions": provenance.versions(),
            "hardware": self.workspace.worker_hardware
            or provenance.hardware(config.runtime, bool(jobs)),
            "overrides": config.overrides,
            "config_dir": config.config_dir,
            "config": config.resolved,
            "metrics": [dataclasses.asdict(metric) for metric in metrics],
            "systems": [
                system_record(s) | {"fit": fitting.describe() if fitting and s.fitted else None}
                for s in self.systems
            ],
            "outputs": [dataclasses.asdict(output) for output in config.experiment.outputs],
        }
        with publishing(output_dir) as staging:
            results = Results(staging, record, pairs_frame(pairs), scores)
            results.save_tables()
            self._save_audio(plan, pairs[: config.keep], results)
            record["id"] = keys.key(
                [sha256(staging / name) for name in ("scores.csv", "pairs.tsv")],
                [str(record[key]) for key in ("pairs", "weights", "systems", "outputs")],
            )
            results.keep_ratings(output_dir)
            record["seconds"] = _seconds(watch)
            text = write_report(results)
            record["seconds"] = _seconds(watch)
            results.save_record()
        results.folder = output_dir
        return results, text

    def work(self, plan: Plan, jobs: list[Job], fitting: Fitting | None) -> Failures:
        """Fit what needs fitting, then hand the plan's unfinished jobs to the launcher."""
        failures: Failures = {}
        recipes = dict.fromkeys(job.method for job in jobs if isinstance(job.method, CorpusFit))
        for recipe in recipes:
            own = [job for job in jobs if job.method == recipe]
            try:
                assert fitting
                method = fitting.method(recipe)
            except OSError:
                raise
            except Exception as error:
                failures |= {job.key: f"the fit failed: {describe(error)}" for job in own}
                continue
            for job in own:
                job.method = method
        if ready := [job for job in jobs if job.key not in failures]:
            run = keys.key(sorted(plan.jobs.by_key))
            failures |= self.config.launcher.run(in_work_order(ready), self.workspace, run)
        return failures

    def _judge_record(self, judge: Any) -> dict[str, Any]:
        hashes = [self.workspace.weights(weights)["sha256"] for weights in judge.weights]
        return {"judge": type(judge).__name__, **dataclasses.asdict(judge), "weights": hashes}

    def _save_audio(self, plan: Plan, kept: Sequence[Pair], results: Results) -> None:
        comment = "Made with weights that are not the released ones." if results.unreleased else ""
        for system, pair, pcm in plan.kept_audio():
            path = clip_path(system.name, pair.source.id, pair.reference.id)
            audio.write(results.folder / path, pcm, comment)
        for utterance in {u for pair in kept for u in (pair.source, pair.reference)}:
            try:
                pcm, _ = audio.quantise(Recording.of(utterance).read())
            except UserError:
                continue  # its pairs have failed, with this cause
            audio.write(results.folder / input_path(utterance.id), pcm)


def _seconds(watch: Stopwatch) -> dict[str, float]:
    watch.switch(watch.switch("other"))
    seconds = dict.fromkeys(STAGES, 0.0) | watch.seconds | {"total": watch.total}
    return {name: round(value, 3) for name, value in seconds.items()}
