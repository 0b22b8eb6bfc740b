"""Ids for files: the stem, made unique where stems repeat."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path


def unique_ids(paths: Iterable[Path]) -> dict[Path, str]:
    """Put as many parent folders before a repeated stem as it takes, and then a number."""
    names = {path: [*path.parent.parts[1:], path.stem] for path in paths}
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
