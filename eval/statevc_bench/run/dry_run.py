"""What a run would do, without downloading, loading or writing anything."""

from pathlib import Path

from statevc.io.audio import RATE
from statevc.io.wording import counted, readable
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.recordings import Recording, seconds_of
from statevc_bench.corpora.splits import archives
from statevc_bench.run.clips import Clip
from statevc_bench.run.encoding import Encodings
from statevc_bench.run.runner import Runner

RELEASE_BYTES = {
    "WavLM-Large.pt": 1_261_965_425,
    "prematch_g_02500000.pt": 66_214_643,
    "spkrec-xvect-voxceleb/embedding_model.ckpt": 17_000_000,
    "freevc.pth": 473_000_000,
    "freevc-s.pth": 490_000_000,
    "pretrained_bak_5805000.pt": 17_090_379,
    "whisper-base/model.safetensors": 290_403_936,
    "whisper-tiny/model.safetensors": 151_061_672,
    "wav2vec2-base-960h/model.safetensors": 377_607_901,
    "test-clean.tar.gz": 346_663_984,
    "dev-clean.tar.gz": 337_926_286,
    "test-other.tar.gz": 328_757_843,
}
# Bytes in the store: per second of encoded audio, and per clip for its verdicts and counts.
ENCODED_BYTES = {"paper": 50 * 1024 * 4, "embedded": 100 * (23 * 4 + 3 * 8)}
CLIP_BYTES = 3500
ROW_BYTES = 450  # in scores.csv


def describe_run(runner: Runner, folder: Path) -> str:
    setup = runner.setup
    lines = [f"{setup.corpus.title}, {setup.stack} stack, into {folder}", "Systems:"]
    lines += [f"  {system.name}" for system in runner.systems]
    downloads = runner.downloads()
    total = sum(RELEASE_BYTES.get(release.name, 0) for release, _ in downloads)
    lines.append(f"Downloads, about {readable(total)}:" if downloads else "Downloads: none")
    for release, where in downloads:
        size = RELEASE_BYTES.get(release.name)
        lines.append(f"  {where / release.name} ({readable(size) if size else 'size unknown'})")
    if not runner.has_corpus:
        return "\n".join([*lines, "The pairs can be counted once the corpus is downloaded."])
    for seed in setup.seeds:
        pairs = setup.chosen(runner.pairs(seed), seed)
        conversions = len(pairs) * len(runner.systems)
        lines.append(f"Seed {seed}: {counted(len(pairs), 'pair')}, {counted(conversions, 'row')}")
        if downloads or archives(runner.splits):
            lines.append("  What is stored can be told once the downloads are there.")
            lines.append(_disk(runner, pairs, conversions, None))
            continue
        runner.settle(pairs)
        plan = runner.plan(pairs)
        clips, needed = plan.unfinished(), len(plan.clips.by_key)
        lines.append(
            f"  {needed:,} distinct clips: {needed - len(clips):,} stored, {len(clips):,} to run"
        )
        lines.append(_disk(runner, pairs, len(clips), clips))
    return "\n".join(lines)


def _disk(runner: Runner, pairs: list[Pair], count: int, clips: list[Clip] | None) -> str:
    setup, systems = runner.setup, len(runner.systems)
    recordings = [Recording.of(u) for pair in pairs for u in (pair.source, pair.reference)]
    split = runner.fit_split
    fitted = [*map(Recording.of, split.utterances())] if split and not split.archive else []
    recordings += fitted
    kept = systems * sum(seconds_of(Recording.of(pair.source)) for pair in pairs[: setup.keep])
    to_keep = kept
    if clips is not None:
        workspace = runner.workspace
        given = [side for c in clips if c.method is not None for side in (c.source, c.reference)]
        encoder = workspace.backbone.encoder
        recordings = Encodings(workspace).missing(encoder, given + fitted) if given else []
        to_keep = sum(seconds_of(clip.source) for clip in clips if clip.keep)
    encoded = sum(map(seconds_of, set(recordings))) * ENCODED_BYTES.get(setup.stack, 0)
    store = encoded + count * CLIP_BYTES + to_keep * RATE * 2
    outputs = kept * RATE * 2 + len(pairs) * systems * ROW_BYTES
    return f"  Disk: about {readable(store)} more in the store, and {readable(outputs)} of outputs"
