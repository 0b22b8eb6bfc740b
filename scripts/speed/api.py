"""What a clip costs in `Scorer`, against a run's judges: python -m scripts.speed.api DATA_ROOT"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import statevc_bench
from statevc.weights.locate import home

BATCH, REPEATS = 16, 3


def main(data_root: str) -> None:
    scorer, ours, theirs = statevc_bench.Scorer("embedded"), [], []
    for seed in range(REPEATS + 1):  # the first warms both up
        with tempfile.TemporaryDirectory() as work:
            overrides = ["stack=embedded", f"data.root={data_root}", f"pairs.seed={seed}"]
            overrides += [f"pairs.limit={BATCH}", f"cache_dir={work}", f"output_dir={work}/run"]
            overrides += [f"models_dir={home() / 'models'}"]
            run = statevc_bench.evaluate(overrides=overrides)
            theirs.append(sum(run.record["seconds"][stage] for stage in ("asr", "speaker")))
            pairs = list(run.pairs.itertuples())
            clips = [
                Path(work, f"run/audio/statevc/{p.source}_to_{p.reference}.wav") for p in pairs
            ]
            references = [Path(work, f"run/inputs/{p.reference}.wav") for p in pairs]
            start = time.perf_counter()
            scorer.score_batch(clips, references, run.pairs["text"].tolist())
            ours.append(time.perf_counter() - start)
    api, judges = (statistics.mean(own[1:]) / BATCH for own in (ours, theirs))
    print(f"Scorer {api:.3f} s a clip; a run's judges {judges:.3f} s; ratio {api / judges:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
