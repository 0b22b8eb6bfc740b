"""Edit counts through the store, because the normaliser imports torch and takes its time."""

from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from pathlib import Path

from statevc_bench.run.clips import Clip, stored_verdict
from statevc_bench.run.workspace import Workspace
from statevc_bench.scores import text
from statevc_bench.store import keys
from statevc_bench.store.segments import Store

CHUNK = 32  # transcripts to a task, so that a mixture that is needed sooner never waits long
Texts = tuple[str, str, text.Reading]  # what was to be said, what was heard, and how to compare
_CODE = Path(text.__file__)


def _key(texts: Texts) -> str:
    wanted, heard, reading = texts
    return keys.key("edits", keys.code(_CODE), wanted, heard, reading.language, reading.normaliser)


def _count(chunk: dict[str, Texts]) -> dict[str, text.Edits]:
    return {key: text.edits(*texts) for key, texts in chunk.items()}


def transcripts(workspace: Workspace, clips: Iterable[Clip]) -> list[Texts]:
    """What there is to count for clips that have just been judged."""
    return [
        (wanted, heard, reading)
        for clip in clips
        for judge, (wanted, reading) in clip.texts.items()
        if (heard := stored_verdict(workspace, clip, judge)) is not None
    ]


class StoredEdits:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._started: list[Future[dict[str, text.Edits]]] = []

    def get(self, wanted: str, heard: str, reading: text.Reading) -> text.Edits:
        if (key := _key((wanted, heard, reading))) not in self._store:
            self._store.put(key, text.edits(wanted, heard, reading))
        counts: text.Edits = self._store.get(key)
        return counts

    def start(self, needed: Iterable[Texts], pool: Executor) -> None:
        """Have other processes count these. Whatever they fail to, `get` counts."""
        new = [(key, texts) for texts in set(needed) if (key := _key(texts)) not in self._store]
        with suppress(BrokenExecutor):
            for start in range(0, len(new), CHUNK):
                self._started.append(pool.submit(_count, dict(new[start : start + CHUNK])))

    def collect(self, wait: bool = False) -> None:
        while self._started and (wait or self._started[0].done()):
            if not (task := self._started.pop(0)).exception():
                for key, counts in task.result().items():
                    self._store.put(key, counts)
