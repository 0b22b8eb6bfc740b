"""Choosing pairs to listen to: seeded, and balanced over sex pairings, speakers and sentences."""

import random
from collections import Counter
from typing import Any

import pandas as pd


def choose_pairs(pairs: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """Take `count` rows of pairs.tsv, each time the one that is least represented so far."""
    rows = pairs.to_dict("records")
    random.Random(seed).shuffle(rows)
    used: Counter[tuple[str, ...]] = Counter()

    def traits(row: dict[Any, Any]) -> list[tuple[str, ...]]:
        return [
            ("sexes", row["source_sex"], row["reference_sex"]),
            ("source", row["source_speaker"] or row["source"]),
            ("target", row["reference_speaker"] or row["reference"]),
            ("sentence", row["source"]),
        ]

    def wear(i: int) -> tuple[int, int, int]:
        sexes, source, target, sentence = (used[trait] for trait in own_traits[i])
        return sexes, source + target, sentence

    own_traits = [traits(row) for row in rows]
    left, chosen = list(range(len(rows))), []
    for _ in range(min(count, len(rows))):
        best = min(left, key=wear)
        left.remove(best)
        used.update(own_traits[best])
        chosen.append(rows[best])
    return pd.DataFrame(chosen)
