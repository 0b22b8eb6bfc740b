"""Encoding each recording once, through the store."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from statevc.backbones.base import Encoded
from statevc.compute.batching import batches
from statevc.compute.memory import return_freed_memory
from statevc.compute.runtime import AnyModel
from statevc.compute.stopwatch import stage
from statevc_bench.corpora.recordings import Recording, seconds_of
from statevc_bench.run.progress import progress_bar
from statevc_bench.run.workspace import Workspace
from statevc_bench.store import keys

In = TypeVar("In")
Out = TypeVar("Out")
BATCH_SECONDS_PER_THREAD = 60


def each_or_error(
    function: Callable[[Sequence[In]], list[Out]], items: Sequence[In]
) -> list[Out | Exception]:
    """Run a batch. If it raises, run its items alone, so that only the guilty ones fail."""
    try:
        return [*function(items)] if items else []
    except Exception as error:
        if len(items) == 1:
            return [error]
    return [result for item in items for result in each_or_error(function, [item])]


class Encodings:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._failed: dict[str, Exception] = {}

    def _key(self, encoder: AnyModel, recording: Recording) -> str:
        workspace = self._workspace
        return keys.key("encoded", workspace.identity(encoder), workspace.digest(recording))

    def missing(self, encoder: AnyModel, recordings: Iterable[Recording]) -> list[Recording]:
        by_key = {self._key(encoder, recording): recording for recording in set(recordings)}
        store = self._workspace.store
        return [r for key, r in by_key.items() if key not in store and key not in self._failed]

    def prepare(self, encoder: AnyModel, recordings: Iterable[Recording]) -> None:
        """Encode the recordings that the store lacks, then free the encoder."""
        if not (missing := self.missing(encoder, recordings)):
            return
        with stage("load"):
            import torch

        missing.sort(key=lambda recording: (seconds_of(recording), recording.paths))
        budget = BATCH_SECONDS_PER_THREAD * torch.get_num_threads()
        with progress_bar("encoding", len(missing)) as bar:
            for batch in batches(missing, seconds_of, budget):
                self._encode(encoder, batch)
                self._workspace.store.checkpoint()
                return_freed_memory()
                bar.update(len(batch))
        self._workspace.unload(encoder)
        return_freed_memory()

    def get(self, encoder: AnyModel, recording: Recording) -> Encoded:
        """Return one recording's encoding, or raise the reason why it has none."""
        key, store = self._key(encoder, recording), self._workspace.store
        if key not in self._failed and (stored := store.get(key)) is None:
            self._encode(encoder, [recording])
            stored = store.get(key)
        if key in self._failed:
            raise self._failed[key].with_traceback(None)
        encoded: Encoded = stored
        return encoded

    def _encode(self, encoder: AnyModel, batch: Sequence[Recording]) -> None:
        workspace = self._workspace

        def encode(recordings: Sequence[Recording]) -> list[Encoded]:
            return workspace.load(encoder)([workspace.read(r) for r in recordings])

        with stage("encode"):
            results = each_or_error(encode, batch)
        for recording, result in zip(batch, results, strict=True):
            if isinstance(result, Exception):
                self._failed[self._key(encoder, recording)] = result
            else:
                workspace.store.put(self._key(encoder, recording), result)
