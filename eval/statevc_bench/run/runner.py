"""One run, from its setup to its files."""

import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from statevc.compute.runtime import Model
from statevc.compute.stopwatch import Stopwatch, stage
from statevc.io.errors import UserError, describe
from statevc.weights.download import Release
from statevc.weights.locate import Weights, warn_of_unreleased
from statevc_baselines.interfaces import CorpusFit
from statevc_bench.corpora.conditions import Inputs
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.splits import Split, archives, fetch_splits
from statevc_bench.judges.language import SpokenLanguage
from statevc_bench.report.build import report_files, write_report
from statevc_bench.results.publishing import CORE, LOCAL, RATINGS, check_free
from statevc_bench.results.run import Run, clip_path, input_path, pairs_frame, scores_frame
from statevc_bench.results.saving import save_run
from statevc_bench.run import attempts
from statevc_bench.run.clips import Clip, Failures, parts_of
from statevc_bench.run.fitting import Fitting, is_fitted
from statevc_bench.run.kept_audio import keep_audio
from statevc_bench.run.language import check_language
from statevc_bench.run.pipeline import Pipeline, in_work_order
from statevc_bench.run.plan import Cell, Plan
from statevc_bench.run.provenance import (
    describe_local,
    describe_pairs,
    describe_scores,
    describe_setup,
    describe_work,
    seconds_so_far,
)
from statevc_bench.run.setup import Setup
from statevc_bench.run.timing import time_system
from statevc_bench.run.workspace import Workspace
from statevc_bench.scores.measures import Measure, check_languages
from statevc_bench.store import keys
from statevc_bench.store.segments import Store
from statevc_bench.systems.anchors import Existing
from statevc_bench.systems.own import OwnCode, code_of
from statevc_bench.systems.system import System

log = logging.getLogger("statevc")
MAX_CAUSES_SHOWN = 5
MAX_ROWS = 2_000_000


class Runner:
    """Use it as a context manager, which saves the store when it ends."""

    def __init__(self, setup: Setup, store_dir: Path | None = None) -> None:
        self.setup, self.systems = setup, setup.systems
        store = Store(store_dir or setup.cache_dir, read_only=setup.dry_run)
        self.workspace = workspace = Workspace(store, setup.runtime, setup.backbone)
        self._announced = False
        corpus, cache_dir = setup.corpus, setup.cache_dir
        fitted = any(map(is_fitted, self.systems))
        self.fit_split = corpus.fitting_split(cache_dir) if fitted else None
        babbles = setup.condition.is_noisy and not setup.condition.noise
        babble = corpus.fitting_split(cache_dir) if babbles else None
        self.inputs = Inputs(setup.condition, babble)
        self.splits: list[Split] = [
            *corpus.splits(cache_dir),
            *filter(None, [self.fit_split or babble]),
        ]
        parts = [part for system in self.systems for part in parts_of(system.method, workspace)]
        parts += [measure.judge for measure in setup.measures if self.systems]
        parts += [SpokenLanguage()] if setup.checks_language and self.systems else []
        models = [part for part in parts if isinstance(part, Model)]
        self.weights: list[Weights] = list(dict.fromkeys(w for m in models for w in m.weights))
        if setup.runtime.precision != "fp32" and models and not setup.download_only:
            with stage("load"):
                arithmetic = setup.launcher.arithmetic(workspace)
            workspace.runtime = replace(setup.runtime, settled=arithmetic)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self.workspace.__exit__()
        logs = self.workspace.sessions.logs
        if any(file.stat().st_size for file in logs.glob("*.log")):
            log.info("The output and tracebacks of your own code are in %s", logs)
        else:
            shutil.rmtree(logs, ignore_errors=True)

    def downloads(self) -> list[tuple[Release, Path]]:
        """The files that this run needs and doesn't have, each with its folder."""
        wanted = [weights.locate(self.setup.runtime.models_dir) for weights in self.weights]
        wanted += archives(self.splits)
        return [
            (release, folder) for release, folder in wanted if not (folder / release.name).is_file()
        ]

    def fetch(self) -> None:
        with stage("load"):
            if (downloads := self.downloads()) and self.systems and not self.setup.download_only:
                self._announce_device()
            fetch_splits(self.splits, also=downloads)

    def _announce_device(self) -> None:
        """Say where the work runs. A GPU that torch can't use stops the run here."""
        if self.setup.launcher.runs_here and not self._announced:
            with stage("load"):
                log.info("running on %s", self.workspace.runtime.describe_device())
        self._announced = True

    def pairs(self, seed: int) -> list[Pair]:
        """Return all pairs of the corpus, once the run's share of them has been checked."""
        every_pair = self.setup.corpus.pairs(seed, self.setup.cache_dir)
        pairs = self.setup.chosen(every_pair, seed)
        if len(pairs) * len(self.systems) > MAX_ROWS:
            raise UserError(
                f"{len(self.systems)} systems on {len(pairs):,} pairs exceed the limit of "
                f"{MAX_ROWS:,} conversions in a run; set pairs.limit"
            )
        if self.systems:
            check_languages(self.setup.measures, self.setup.scoring.languages(every_pair))
        for system in self.systems:
            if isinstance(system.method, Existing):
                system.method.check(pairs)
        return every_pair

    @property
    def has_corpus(self) -> bool:
        return not archives(self.setup.corpus.splits(self.setup.cache_dir))

    @cached_property
    def fitting(self) -> Fitting | None:
        return Fitting(self.fit_split, self.workspace) if self.fit_split else None

    def plan(self, pairs: Sequence[Pair]) -> Plan:
        keep = len(pairs) if self.setup.keep is None else self.setup.keep
        return self._plan(self.systems, pairs, self.setup.measures, keep)

    def _plan(
        self, systems: Sequence[System], pairs: Sequence[Pair], measures: list[Measure], keep: int
    ) -> Plan:
        return Plan(self.workspace, systems, pairs, measures, keep, self.fitting, self.inputs)

    def settle(self, pairs: Sequence[Pair]) -> None:
        """Decide which stored results of the users' own code still count."""
        redo = None if self.setup.dry_run else self._redo
        attempts.settle(self.workspace, self.setup.own_code, lambda: self.plan(pairs), redo)

    def _redo(self, code: OwnCode, cells: list[Cell]) -> Plan:
        systems = {cell.system.name: cell.system for cell in cells}
        pairs = {cell.pair.name: cell.pair for cell in cells}
        measures = [measure for measure in self.setup.measures if measure.judge == code]
        plan = self._plan([*systems.values()], [*pairs.values()], measures, 0)
        self.work(plan.unfinished())
        return plan

    def run(self, seed: int, output_dir: Path, watch: Stopwatch) -> tuple[Run, str]:
        """Do what the store lacks and write the outputs. Return them, and their tables as text."""
        setup = self.setup
        if not self.has_corpus:
            self.fetch()
        every_pair = self.pairs(seed)  # so that a fault in the user's files waits for no download
        pairs = setup.chosen(every_pair, seed)
        self._check_folder(output_dir, pairs)
        self.fetch()
        self.inputs.check(pairs)
        with stage("load"):
            weights = [self.workspace.weights(each) for each in self.weights]
        warn_of_unreleased(weights)
        if setup.checks_language:
            check_language(self.workspace, pairs)
        setup.launcher.rejoin(self.workspace, self._command)
        self.settle(pairs)
        plan = self.plan(pairs)
        check_free(output_dir, (), plan.files())
        clips = plan.unfinished()
        scores = scores_frame(plan.rows(self.work(clips)), setup.metrics)
        self.workspace.sessions.close()
        failed = set(scores["system"][scores["error"] != ""])
        for code in setup.own_code:
            own = {s.name for s in self.systems if code_of(s.method) == code}
            attempts.mark(self.workspace, code, finished=not (own & failed if own else failed))
        listed = pairs_frame(pairs, self.workspace.fingerprint)
        self.workspace.store.flush()
        languages = setup.scoring.languages(every_pair)
        if languages != {"en"}:
            listed["language"] = [setup.scoring.language_of(pair.source) for pair in pairs]

        record = describe_setup(setup, self.fitting)
        record |= {"pairs": describe_pairs(setup, every_pair, seed), "weights": weights}
        record["condition"] = self.inputs.describe()
        record |= describe_scores(setup, self.workspace, plan, scores, languages)
        record |= describe_work(setup, self.workspace, len(plan.clips.by_key), len(clips))
        record |= {"speed": self._speeds(plan, failed)} if setup.speed else {}
        record["seconds"] = seconds_so_far(watch)
        run = save_run(Run(output_dir, record, listed, scores, describe_local(setup, pairs)))
        _log_failures(run)
        try:
            keep_audio(run, self.systems, pairs, plan, self.workspace, self.work)
            return run, write_report(run)
        except BaseException:
            log.error("The scores are safe in %s. statevc-report makes their tables.", output_dir)
            raise

    def _check_folder(self, folder: Path, pairs: Sequence[Pair]) -> None:
        """Fail now, rather than after the work."""
        kept = pairs[: self.setup.keep]
        names: list[str | Path] = [*CORE, LOCAL, RATINGS, *report_files(self.setup.outputs)]
        names += [clip_path(system.name, pair.name) for system in self.systems for pair in kept]
        names += [input_path(u.id) for pair in kept for u in (pair.source, pair.reference)]
        check_free(folder, names)
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise UserError(f"{folder}: can't be written to")

    @stage("timing")
    def _speeds(self, plan: Plan, failed: set[str]) -> dict[str, Any]:
        self.workspace.unload_all()
        speeds = {}
        for system in self.systems:
            if system.name not in failed and (clips := plan.conversions(system)):
                log.info("timing %s", system.name)
                self._fit(clips)
                speeds[system.name] = time_system(system.name, clips, self.workspace)
        return {name: speed for name, speed in speeds.items() if speed}

    @property
    def _command(self) -> str:
        """The same whenever the same command is given, however much of it is done."""
        asked = {key: own for key, own in self.setup.resolved.items() if key != "output_dir"}
        return keys.key(asked, str(Path.cwd()))

    def work(self, clips: list[Clip]) -> Failures:
        """Fit what needs fitting, then hand the clips to the launcher."""
        if clips and self.setup.launcher.runs_here:
            self._announce_device()
            Pipeline(self.workspace).construct(clips)
        failures = self._fit(clips)
        if ready := [clip for clip in clips if clip.key not in failures]:
            failures |= self.setup.launcher.run(in_work_order(ready), self.workspace, self._command)
        return failures

    def _fit(self, clips: list[Clip]) -> Failures:
        """Give the clips of a method that needs fitting the fitted one."""
        failures: Failures = {}
        recipes = dict.fromkeys(clip.method for clip in clips if isinstance(clip.method, CorpusFit))
        for recipe in recipes:
            own = [clip for clip in clips if clip.method == recipe]
            try:
                assert self.fitting
                method = self.fitting.method(recipe)
            except OSError:
                raise
            except Exception as error:
                failures |= {clip.key: f"the fit failed: {describe(error)}" for clip in own}
                continue
            for clip in own:
                clip.method = method
        return failures


def _log_failures(run: Run) -> None:
    failed = run.scores[run.scores["error"] != ""]
    if len(failed):
        lines = [
            f"  {row.system}, {row.source} → {row.reference}: {row.error}"
            for row in failed.drop_duplicates("error").head(MAX_CAUSES_SHOWN).itertuples()
        ]
        count = f"{len(failed)} of {len(run.scores)}"
        heading = f"error: {count} conversions failed. scores.csv has them all; among them:"
        log.error("\n".join([heading, *lines]))
