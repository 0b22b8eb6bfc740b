"""The runs of one command: a job per value under `-m`, and a run per seed."""

import logging
from collections.abc import Sequence

from eval.benchmark import Benchmark
from eval.config.run import RunConfig
from eval.dry_run import describe_run
from eval.export import export_pairs
from eval.report.seeds import write_spread
from eval.results import Results
from eval.store import Store
from eval.workspace import Workspace
from statevc.stopwatch import Stopwatch, stage

log = logging.getLogger("statevc")
MAX_CAUSES_SHOWN = 5


def run_all(configs: Sequence[RunConfig], multirun: bool, watch: Stopwatch) -> bool:
    """Run and print each config. Return whether every pair of every system finished."""
    for config in configs:
        if not config.dry_run:
            config.launcher.check()
        if config.runtime.requested_device == "cuda":
            with stage("load"):
                config.runtime.device  # noqa: B018  # raises without a GPU
    complete = True
    for number, config in enumerate(configs):
        folder = configs[0].output_dir / str(number) if multirun else config.output_dir
        with Store(config.cache_dir, read_only=config.dry_run) as store:
            benchmark = Benchmark(config, Workspace(store, config.runtime, config.backbone))
            if config.dry_run:
                print(describe_run(benchmark, folder))
                continue
            if not benchmark.systems:
                print(export_pairs(benchmark, folder))
                continue
            draws = []
            for seed in config.seeds:
                own = folder / f"seed-{seed}" if len(config.seeds) > 1 else folder
                results, text = benchmark.run(seed, own, watch)
                watch.restart()
                print(f"{text}\nWritten to {own}; open {own / 'report.html'}\n", flush=True)
                complete &= _report_failures(results)
                draws.append(results)
            if len(draws) > 1:
                print(write_spread(draws, folder))
    return complete


def _report_failures(results: Results) -> bool:
    failed = results.scores[results.scores["error"] != ""]
    if len(failed):
        lines = [
            f"  {row.system}, {row.source} → {row.reference}: {row.error}"
            for row in failed.drop_duplicates("error").head(MAX_CAUSES_SHOWN).itertuples()
        ]
        count = f"{len(failed)} of {len(results.scores)}"
        heading = f"error: {count} conversions failed. scores.csv has them all; among them:"
        log.error("\n".join([heading, *lines]))
    return failed.empty
