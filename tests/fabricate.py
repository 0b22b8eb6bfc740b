"""Saved runs with made-up scores, to test reports on sizes and stacks that can't run in a test."""

import dataclasses
from functools import cache

import numpy as np
import pandas as pd

from scripts.coverage import designs
from statevc.io import audio
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.report.paper import figures_of
from statevc_bench.results.run import Run, input_path, scores_frame
from statevc_bench.results.worst import worst_pairs
from statevc_bench.run.provenance import describe_setup
from statevc_bench.scores.opinions import SCALES, TEXT_COLUMNS

_designs = cache(designs)


def fabricate(folder, *overrides, count=7800, figures=None, status="released", edit=None):
    """Each system gets the paper's figures, or those in `figures` by name, with some noise."""
    config = load_setup(expand(overrides, False)[0], Configs())
    pairs = _designs()[config.pair_set].head(count).copy()
    count = len(pairs)
    for role in ("source", "reference"):
        pairs[f"{role}_sex"] = np.where(pairs[f"{role}_speaker"].astype(int) % 2, "F", "M")
    pairs = pairs.assign(text="a b", source_seconds=1.0, reference_seconds=5.0, target="")
    pairs["name"] = pairs["source"] + "_to_" + pairs["reference"]
    pairs[[f"{role}_fingerprint" for role in ("source", "reference", "target")]] = ""
    rng, frames = np.random.default_rng(0), []
    for system in config.systems:
        own = figures_of(system) or {"sim": 0.9, "wer": 5, "cer": 2}
        own = own | (figures or {}).get(system.name, {})
        frame = pairs[["source", "reference"]].assign(
            system=system.name, error="", loops=0, clipped=0
        )
        frame["sim"] = frame["sim_others"] = own["sim"] + rng.normal(0, 0.01, count)
        for unit, metric, size in (("word", "wer", 23), ("char", "cer", 120)):
            errors = rng.poisson(size * own[metric] / 100, count)
            frame[[f"{unit}_errors", f"basic_{unit}_errors"]] = np.stack(
                [errors, errors + 1], axis=1
            )
            frame[[f"{unit}s", f"basic_{unit}s", metric]] = np.stack(
                np.broadcast_arrays(size, size, 100 * errors / size), axis=1
            )
        frames.append(
            frame.assign(hypothesis="A c.", normalised_text="a b", normalised_hypothesis="a c")
        )
    record = describe_setup(config, None) | {
        **{"id": folder.name, "finished": "", "commit": None},
        **{"hardware": {}, "versions": {}, "seconds": {}},
        "pairs": {
            "set": config.pair_set,
            "count": count,
            "of": 7800,
            "seed": 0,
            "sha256": "",
            "sha256_of_all": "0" * 64,
            "without_text": 0,
            "kept": min(count, 12),
        },
        "weights": [{"file": "WavLM-Large.pt", "sha256": status, "status": status}],
        "judges": {
            "sim": {"judge": type(config.measures[0].judge).__name__},
            "wer": {"judge": "Whisper", **dataclasses.asdict(config.measures[1].judge)},
        },
    }
    folder.mkdir()
    results = Run(
        folder, record, pairs, scores_frame(pd.concat(frames, ignore_index=True), config.metrics)
    )
    if edit:
        edit(results)
    results.save(folder)
    return folder


def add_audio(folder):
    """The clips that a run keeps: a different short noise each."""
    run, rng = Run.load(folder), np.random.default_rng(0)
    first = run.scores.merge(run.pairs.head(run.record["pairs"]["kept"])[["source", "reference"]])
    kept = pd.concat([first, *worst_pairs(run.scores).values()])
    for system, *ids in kept[["system", "source", "reference"]].to_numpy():
        for path in (run.clip_path(system, *ids), *map(input_path, ids)):
            audio.write(folder / path, rng.integers(-999, 999, 8000, dtype=np.int16))
    return folder


def add_ratings(folder, means):
    """Scripted ratings by 8 listeners of the first 10 pairs. `means` are by system and scale."""
    pairs, rng = Run.load(folder).pairs.head(10), np.random.default_rng(0)
    rows = [
        ("scripted", listener, system, *ids, scale, round(np.clip(rng.normal(mean, 0.5), 1, 4)), 1)
        for system, own in means.items()
        for scale, mean in zip(SCALES, own, strict=True)
        for listener in range(8)
        for ids in pairs[["source", "reference"]].to_numpy()
    ]
    frame = pd.DataFrame(rows, columns=[*TEXT_COLUMNS, "score", "counted"])
    frame.to_csv(folder / "ratings.csv", index=False)
    return folder
