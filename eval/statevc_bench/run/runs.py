"""The runs of one command: a job per value under `-m`, and a run per seed."""

import logging
from collections.abc import Sequence

from statevc.compute.stopwatch import Stopwatch, stage
from statevc_bench.config.setup import RunConfig
from statevc_bench.report.seeds import write_spread
from statevc_bench.results.saved import Results
from statevc_bench.run.dry_run import describe_run
from statevc_bench.run.export import export_pairs
from statevc_bench.run.runner import Benchmark
from statevc_bench.run.workspace import Workspace
from statevc_bench.store.segments import Store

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
