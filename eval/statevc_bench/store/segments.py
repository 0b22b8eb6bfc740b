"""Results by key, in immutable checksummed segments that need no lock.

A segment is a safetensors file, written whole and renamed into place. Its metadata holds a JSON
index of small values and of each array entry's checksum; its name holds the index's checksum.
Whatever fails a check counts as absent, and is computed again.
"""

import hashlib
import json
import logging
import re
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from statevc.backbones.base import Encoded
from statevc.io.files import replacing

log = logging.getLogger("statevc")

FORMAT = 1
FLUSH_SECONDS = 20  # with the batch under way, a kill loses under a minute
FLUSH_BYTES = 64 << 20
MERGE_COUNT, MERGE_BELOW_BYTES = 32, 4 << 20  # a writer joins its own small segments
_SEGMENT = re.compile(r"\d{20}-(?P<checksum>[0-9a-f]{32})\.segment")
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")


@dataclass(frozen=True, slots=True)
class _Arrays:
    segment: str
    names: list[str]
    checksum: str


class Store:
    """Values are JSON data other than null, or dicts of arrays. Use it as a context manager."""

    def __init__(self, cache_dir: Path, read_only: bool = False) -> None:
        self._read_only = read_only
        self.folder = cache_dir / f"store-v{FORMAT}"
        self._index: dict[str, Any] = {}
        self._seen: set[str] = set()
        self._pending: dict[str, Any] = {}
        self._pending_bytes = 0
        self._small: dict[str, dict[str, Any]] = {}  # our own small segments, and their entries
        self._flushed = time.monotonic()
        self._open = lru_cache(maxsize=4)(self._open_segment)
        self.refresh()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.flush()
        self._merge(2)

    def __contains__(self, key: str) -> bool:
        """Whether there is an entry, without reading its arrays."""
        return key in self._pending or key in self._index

    def get(self, key: str) -> Any:
        """Return the value, or None if it is absent or damaged."""
        if key in self._pending:
            return self._pending[key]
        entry = self._index.get(key)
        if not isinstance(entry, _Arrays):
            return entry
        try:
            segment = self._open(entry.segment)
            arrays = {name: segment.get_tensor(f"{key}/{name}") for name in entry.names}
            if _checksum_arrays(arrays) == entry.checksum:
                return arrays
        except FileNotFoundError:  # its writer has merged it into another segment
            del self._index[key]
            self.refresh()
            return self.get(key)
        except (OSError, safetensors.SafetensorError, TypeError):
            pass
        log.warning("warning: %s holds a damaged entry", self.folder / entry.segment)
        del self._index[key]
        return None

    def put(self, key: str, value: Any) -> None:
        self._pending[key] = value
        if _is_arrays(value):
            self._pending_bytes += sum(array.nbytes for array in value.values())

    def checkpoint(self) -> None:
        """Write a segment if enough time or data has gone by. Call it between batches."""
        if time.monotonic() - self._flushed > FLUSH_SECONDS or self._pending_bytes > FLUSH_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._pending and not self._read_only:
            name = self._write(self._pending)
            if self._pending_bytes < MERGE_BELOW_BYTES:
                self._small[name] = self._pending
            self._pending, self._pending_bytes = {}, 0
        self._merge(MERGE_COUNT)
        self._flushed = time.monotonic()

    def _merge(self, least: int) -> None:
        """Join this writer's small segments into one, if there are at least so many."""
        if len(self._small) >= least:
            self._write({k: v for entries in self._small.values() for k, v in entries.items()})
            self._open.cache_clear()
            for name in self._small:
                (self.folder / name).unlink(missing_ok=True)
            self._small = {}

    def refresh(self) -> None:
        """Take in the segments that others have written since."""
        while names := sorted({path.name for path in segments(self.folder)} - self._seen):
            for name in names:  # oldest first, so that a recomputed entry replaces a damaged one
                self._read_index(name)

    def _read_index(self, name: str) -> None:
        self._seen.add(name)
        try:
            text = self._open(name).metadata()["index"]
        except FileNotFoundError:
            return
        except (OSError, safetensors.SafetensorError, KeyError, TypeError):
            text = ""
        if not name.endswith(f"-{_checksum(text.encode())}.segment"):
            log.warning("warning: %s is damaged, and is ignored", self.folder / name)
            return
        index = json.loads(text)
        self._index.update(index["values"])
        self._index.update({key: _Arrays(name, *entry) for key, entry in index["arrays"].items()})

    def _open_segment(self, name: str) -> Any:
        return safetensors.safe_open(self.folder / name, framework="numpy")

    def _write(self, entries: dict[str, Any]) -> str:
        arrays = {key: value for key, value in entries.items() if _is_arrays(value)}
        index = {
            "values": {key: value for key, value in entries.items() if key not in arrays},
            "arrays": {key: [list(a), _checksum_arrays(a)] for key, a in arrays.items()},
        }
        text = json.dumps(index, separators=(",", ":"))
        tensors = {
            f"{key}/{name}": np.asarray(array, order="C")
            for key, entry in arrays.items()
            for name, array in entry.items()
        }
        name = f"{time.time_ns():020d}-{_checksum(text.encode())}.segment"
        with replacing(self.folder / name) as partial:
            partial.write_bytes(
                safetensors.numpy.save(tensors, {"format": str(FORMAT), "index": text})
            )
        self._read_index(name)
        return name


def jobs_folder(cache_dir: Path) -> Path:
    """Where workers' logs and pickles lie while a run is under way, and after it fails."""
    return cache_dir / "statevc-jobs"


def logs_folder(cache_dir: Path) -> Path:
    """Where the output of users' code goes, in a folder per run."""
    return cache_dir / "statevc-logs"


def segments(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*.segment") if _SEGMENT.fullmatch(path.name)]


def own_files(folder: Path) -> list[Path]:
    """Return the segments, and what killed writers left half-written."""
    return segments(folder) + [p for p in folder.glob(".*.partial") if _PARTIAL.fullmatch(p.name)]


def _is_arrays(value: Any) -> bool:
    return isinstance(value, dict) and any(isinstance(v, np.ndarray) for v in value.values())


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _checksum_arrays(arrays: Encoded) -> str:
    digest = hashlib.sha256()
    for name, array in arrays.items():
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
