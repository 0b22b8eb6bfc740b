"""Telling a transcript in which the recogniser repeats itself."""

import zlib

LOOP_RATIO = 2.4  # Whisper's own test, by how well a text compresses


def loops(hypothesis: str, language: str = "en") -> bool:
    # UTF-8 gives all letters of a script the same first bytes, so that any Hindi would compress.
    data = hypothesis.encode() if language == "en" else bytes(ord(c) % 256 for c in hypothesis)
    return len(data) > LOOP_RATIO * len(zlib.compress(data))
