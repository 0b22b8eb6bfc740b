"""Edit counts between a transcript and its text. Characters include the spaces between words."""

import unicodedata
import zlib
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from statevc.compute.stopwatch import stage

Edits = dict[str, Any]  # counts, and the normalised texts
LOOP_RATIO = 2.4  # Whisper's own test for a repetitive transcript, by how well it compresses


@cache
def _whisper_normaliser() -> Callable[[str], str]:
    with stage("load"):
        from whisper.normalizers import EnglishTextNormalizer

    normaliser: Callable[[str], str] = EnglishTextNormalizer()
    return normaliser


@lru_cache(maxsize=4096)
def normalise(text: str) -> str:
    """Whisper's English normaliser. A text of which no letter or digit is left is empty."""
    words = " ".join(_whisper_normaliser()(text).split())
    return words if any(map(str.isalnum, words)) else ""  # it turns "..." into ".", a word


def normalise_basic(text: str) -> str:
    """Lower case, with punctuation deleted."""
    kept = (c for c in text.lower() if not unicodedata.category(c).startswith("P"))
    return " ".join("".join(kept).split())


def loops(hypothesis: str) -> bool:
    data = hypothesis.encode()
    return len(data) > LOOP_RATIO * len(zlib.compress(data))


def edits(text: str, hypothesis: str) -> Edits:
    """Count errors with both normalisers. Against an empty text, every word is an insertion."""
    import jiwer

    counts: Edits = {}
    for prefix, clean in (("", normalise), ("basic_", normalise_basic)):
        wanted, heard = clean(text), clean(hypothesis)
        for unit, result in (
            ("word", jiwer.process_words(wanted, heard)),
            ("char", jiwer.process_characters(wanted, heard)),
        ):
            wrong = result.substitutions + result.deletions
            counts[f"{prefix}{unit}_errors"] = wrong + result.insertions
            counts[f"{prefix}{unit}s"] = wrong + result.hits
    return counts | {
        "normalised_text": normalise(text),
        "normalised_hypothesis": normalise(hypothesis),
    }
