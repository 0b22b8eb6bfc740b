"""What a run would do, without downloading, loading or writing anything."""

from pathlib import Path

from statevc.io.audio import RATE
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.recordings import Recording, seconds_of
from statevc_bench.corpora.splits import archives
from statevc_bench.run.clips import Job
from statevc_bench.run.encoding import Encodings
from statevc_bench.run.runner import Benchmark
from statevc_bench.run.sizes import RELEASE_BYTES, counted, readable

# Bytes in the store: per second of encoded audio, and per clip for its verdicts and counts.
ENCODED_BYTES = {"paper": 50 * 1024 * 4, "embedded": 100 * (23 * 4 + 3 * 8)}
CLIP_BYTES = 3500
ROW_BYTES = 450  # in scores.csv


def describe_run(benchmark: Benchmark, folder: Path) -> str:
    config = benchmark.config
    lines = [f"{config.corpus.title}, {config.stack} stack, into {folder}", "Systems:"]
    lines += [f"  {system.name}" for system in benchmark.systems]
    downloads = benchmark.downloads()
    total = sum(RELEASE_BYTES.get(release.name, 0) for release, _ in downloads)
    lines.append(f"Downloads, about {readable(total)}:" if downloads else "Downloads: none")
    for release, where in downloads:
        size = RELEASE_BYTES.get(release.name)
        lines.append(f"  {where / release.name} ({readable(size) if size else 'size unknown'})")
    if not benchmark.has_corpus:
        return "\n".join([*lines, "The pairs can be counted once the corpus is downloaded."])
    for seed in config.seeds:
        pairs = benchmark.pairs(seed)[: config.limit]
        conversions = len(pairs) * len(benchmark.systems)
        lines.append(f"Seed {seed}: {counted(len(pairs), 'pair')}, {counted(conversions, 'row')}")
        if downloads or archives(benchmark.splits):
            lines.append("  What is stored can be told once the downloads are there.")
            lines.append(_disk(benchmark, pairs, conversions, None))
            continue
        plan, _ = benchmark.plan(pairs)
        jobs, clips = plan.unfinished(), len(plan.jobs.by_key)
        lines.append(
            f"  {clips:,} distinct clips: {clips - len(jobs):,} stored, {len(jobs):,} to run"
        )
        lines.append(_disk(benchmark, pairs, len(jobs), jobs))
    return "\n".join(lines)


def _disk(benchmark: Benchmark, pairs: list[Pair], clips: int, jobs: list[Job] | None) -> str:
    config, systems = benchmark.config, len(benchmark.systems)
    recordings = [Recording.of(u) for pair in pairs for u in (pair.source, pair.reference)]
    if (split := benchmark.fit_split) and not split.archive:
        recordings += map(Recording.of, split.utterances())
    kept = systems * sum(seconds_of(Recording.of(pair.source)) for pair in pairs[: config.keep])
    to_keep = kept
    if jobs is not None:
        workspace = benchmark.workspace
        converts = any(job.method is not None for job in jobs)
        recordings = (
            Encodings(workspace).missing(workspace.backbone.encoder, recordings) if converts else []
        )
        to_keep = sum(seconds_of(job.source) for job in jobs if job.keep)
    encoded = sum(map(seconds_of, set(recordings))) * ENCODED_BYTES.get(config.stack, 0)
    store = encoded + clips * CLIP_BYTES + to_keep * RATE * 2
    outputs = kept * RATE * 2 + len(pairs) * systems * ROW_BYTES
    return f"  Disk: about {readable(store)} more in the store, and {readable(outputs)} of outputs"
