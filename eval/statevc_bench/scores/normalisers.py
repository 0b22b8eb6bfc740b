"""Normalisers: they remove from a text the differences that can't be heard."""

import html
import re
import string
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

from statevc.compute.stopwatch import stage

# Apostrophes and quotation marks as keyboards and word processors type them, and what has no width.
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u02b9\u2032\u00b4`\uff07", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
    | dict.fromkeys("\x00\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
)
_TIMIT_SPAN = re.compile(r"^\s*0 \d{4,} ")  # its first and last sample
_ANNOTATION = re.compile(r"\[[^\]]*\]|<[^>]*>")
_PAUSE = re.compile(r"[()\u2012-\u2015]|--+|\.\.\.+")
_ASIDE = re.compile(rf"{_ANNOTATION.pattern}|\([^)]*\)")  # as in Whisper's "(Applaus)"
_DOTLESS_I = str.maketrans("I\u0130", "\u0131i")  # Turkish has two letters i, in either case


def plainly_typed(text: str) -> str:
    return text.translate(_TYPOGRAPHY)


@lru_cache(maxsize=4096)
def as_spoken(text: str) -> str:
    """The words that a transcript says, however it was typed.

    Words in round brackets are spoken, and the normaliser would drop them. `[laughter]` and
    `<unk>` are not.
    """
    text = unicodedata.normalize("NFKC", plainly_typed(html.unescape(text)))
    text = _PAUSE.sub(" ", _ANNOTATION.sub(" ", _TIMIT_SPAN.sub("", text)))
    return re.sub(r" ([,.;:!?](?!\w))", r"\1", " ".join(text.split()))


@cache
def _whisper_normaliser() -> Callable[[str], str]:
    with stage("load"):
        from whisper.normalizers import EnglishTextNormalizer

    normaliser: Callable[[str], str] = EnglishTextNormalizer()
    return normaliser


@lru_cache(maxsize=4096)
def english(text: str) -> str:
    """Whisper's English normaliser. A text of which no letter or digit is left is empty."""
    words = " ".join(_whisper_normaliser()(text).split())
    return words if any(map(str.isalnum, words)) else ""  # it turns "..." into ".", a word


def multilingual(text: str, language: str) -> str:
    """Lower case, with a space for all but letters, marks and numbers.

    Whisper's own normaliser for other languages also drops marks, and with them Hindi's vowels.
    """
    text = _ASIDE.sub(" ", unicodedata.normalize("NFKC", text))
    if language in ("az", "tr"):
        text = text.translate(_DOTLESS_I)
    if language in ("yue", "zh"):  # Whisper writes either script, whichever the text has
        text = _to_simplified()(text)
    text = unicodedata.normalize("NFKC", text.lower())
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return " ".join("".join(kept).split())


@cache
def _to_simplified() -> Callable[[str], str]:
    import opencc

    convert: Callable[[str], str] = opencc.OpenCC("t2s").convert
    return convert


def unspaced_words(text: str) -> list[str]:
    """Each character with its marks, but a whole word where it is in Latin letters."""
    import regex

    return [word for word in regex.findall(r"\p{Latin}+|\X", text) if not word.isspace()]


def seed_tts(text: str) -> str:
    """seed-tts-eval's for English. Only the ASCII apostrophe stays, so hyphenated words fuse."""
    from zhon.hanzi import punctuation

    deleted = dict.fromkeys(map(ord, punctuation + string.punctuation.replace("'", "")))
    return re.sub(r"\s\s+", " ", text.translate(deleted).lower()).strip()


def basic(text: str) -> str:
    """Lower case, with punctuation deleted."""
    kept = (c for c in text.lower() if not unicodedata.category(c).startswith("P"))
    return " ".join("".join(kept).split())
