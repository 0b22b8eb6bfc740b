"""Saved runs with made-up scores, to test reports on sizes and stacks that can't run in a test."""

import dataclasses

import numpy as np
import pandas as pd

from scripts.coverage import designs
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.report.paper import figures_of
from statevc_bench.results.run import Run, scores_frame
from statevc_bench.run.provenance import describe_setup


def fabricate(folder, *overrides, count=7800, figures=None, status="released", edit=None):
    """Each system gets the paper's figures, or those in `figures` by name, with some noise."""
    config = load_setup(expand(overrides, False)[0], Configs())
    pairs = designs()["all"].sample(frac=1, random_state=0).head(count).reset_index(drop=True)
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
            "count": count,
            "of": 7800,
            "seed": 0,
            "sha256": "",
            "sha256_of_all": "0" * 64,
            "without_text": 0,
            "kept": 1,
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
