"""Keeping the folders of the user's machine, and so their name, out of files made to be shared."""

import os
import re
from pathlib import Path
from typing import Any

from statevc_bench.corpora.ids import as_text

GAP = "…"
# From where a path starts to its last slash. A folder's name may hold spaces, but ends in none.
_FOLDERS = re.compile(
    r"(?<![^\s'\"=(\[,])(?:~\w*|\.\.)?/(?=\S)(?:(?:(?!: )[^/\n])*[^/\s]/(?=[^\s'\"]))*"
)
_KEYS = ("name", "system", "baseline", "compare_to")  # by which rows and files are found


def without_paths(text: str) -> str:
    """Shorten each path that leads out of the current folder to `…/` and its last name."""
    text = _FOLDERS.sub(f"{GAP}/", text)
    for user in filter(None, (Path.home().name, os.environ.get("USER"))):
        text = re.sub(f"{GAP}/{re.escape(user)}\\b", GAP, text)
    return text


def shareable(value: Any) -> Any:
    """`without_paths`, for every text in a part of run.json."""
    if isinstance(value, dict):
        return {key: own if key in _KEYS else shareable(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return [*map(shareable, value)]
    if isinstance(value, int | float | None):
        return value
    return as_text(without_paths(str(value)))
