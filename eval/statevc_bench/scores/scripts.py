"""Noticing a recogniser that writes in the wrong script, as Whisper-base writes Hindi in Urdu's."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from statevc_bench.corpora.languages import NAMES

MOST_STRAY = 0.1  # the share of a language's transcripts that can be put down to garbled speech
_JAPANESE = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK"}


def _script(text: str) -> str:
    """That of most of its letters, which is how their names in Unicode begin."""
    names = (unicodedata.name(c, "?").split()[0] for c in text if c.isalpha())
    counts = Counter(_JAPANESE.get(name, name) for name in names)
    return max(counts, key=counts.__getitem__, default="")


def stray_scripts(transcripts: Iterable[tuple[str, str, str]]) -> list[str]:
    """A note for each language that is affected. A transcript is (language, wanted, heard)."""
    total, stray = Counter[str](), Counter[str]()
    for language, wanted, heard in transcripts:
        if language != "en" and all(scripts := {_script(wanted), _script(heard)}):
            total[language] += 1
            stray[language] += len(scripts) > 1
    return [
        f"{stray[code]:,} of {count:,} transcripts in {NAMES[code]} are in another script than "
        "their text, so their errors say nothing about the systems. Try a larger judge.recogniser."
        for code, count in total.items()
        if stray[code] > MOST_STRAY * count
    ]
