"""From file names to ids, and from ids to file names."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

MAX_NAME_BYTES = 250  # most file systems take 255, and a suffix is to follow


def as_text(name: str) -> str:
    """One spelling of a name: accents composed, and bytes that aren't UTF-8 as `\\xe9`."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text)


def short_hash(*texts: str) -> str:
    return hashlib.sha256("\t".join(texts).encode()).hexdigest()[:12]


def file_name(text: str) -> str:
    """Make a name or id one path component, leaving ordinary ones as they are."""
    name = "".join(quote(c, safe="") if c in '/\\:*?"<>|%' or c < " " else c for c in text)
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"{name.encode()[:200].decode(errors='ignore')}-{short_hash(text)}"
    return name


def unique_ids(paths: Iterable[Path]) -> dict[Path, str]:
    """Put as many parent folders before a repeated stem as it takes, and then a number."""
    names = {path: [*map(as_text, (*path.parent.parts[1:], path.stem))] for path in paths}
    depth = dict.fromkeys(names, 1)
    while True:
        ids = {path: "-".join(parts[-depth[path] :]) for path, parts in names.items()}
        # Ids name files, and some file systems ignore case.
        counts = Counter(id.casefold() for id in ids.values())
        clashing = [path for path in ids if counts[ids[path].casefold()] > 1]
        if not clashing:
            return ids
        twins = Counter("-".join(names[path]).casefold() for path in clashing)
        for number, path in enumerate(sorted(clashing), 1):
            if twins["-".join(names[path]).casefold()] > 1:  # no folder tells them apart
                names[path] = [*names[path][:-1], f"{names[path][-1]}-{number}"]
            else:
                depth[path] += 1
