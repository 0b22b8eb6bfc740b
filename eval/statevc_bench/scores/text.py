"""Edit counts between a transcript and its text. Characters include the spaces between words."""

import html
import re
import unicodedata
import zlib
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from statevc.compute.stopwatch import stage

Edits = dict[str, Any]  # counts, and the normalised texts
LOOP_RATIO = 2.4  # Whisper's own test for a repetitive transcript, by how well it compresses


# Apostrophes and quotation marks as keyboards and word processors type them, and what has no width.
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u02b9\u2032\u00b4`\uff07", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
    | dict.fromkeys("\x00\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
)
_TIMIT_SPAN = re.compile(r"^\s*0 \d{4,} ")  # its first and last sample
_ANNOTATION = re.compile(r"\[[^\]]*\]|<[^>]*>")
_PAUSE = re.compile(r"[()\u2012-\u2015]|--+|\.\.\.+")


@lru_cache(maxsize=4096)
def as_spoken(text: str) -> str:
    """The words that a transcript says, however it was typed.

    Words in round brackets are spoken, and the normaliser would drop them. `[laughter]` and
    `<unk>` are not.
    """
    text = unicodedata.normalize("NFKC", html.unescape(text).translate(_TYPOGRAPHY))
    text = _PAUSE.sub(" ", _ANNOTATION.sub(" ", _TIMIT_SPAN.sub("", text)))
    return re.sub(r" ([,.;:!?](?!\w))", r"\1", " ".join(text.split()))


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
    text, hypothesis = text.translate(_TYPOGRAPHY), hypothesis.translate(_TYPOGRAPHY)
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
