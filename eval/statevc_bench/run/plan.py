"""The plan of a run: a cell per system and pair, its jobs, and in the end its row of scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from statevc.io.audio import Pcm
from statevc.io.errors import UserError, describe
from statevc_bench.corpora.pairs import Pair, Utterance
from statevc_bench.corpora.recordings import Recording
from statevc_bench.run.clips import Job, Jobs, audio_key, is_finished, stored_verdict
from statevc_bench.run.fitting import Fitting
from statevc_bench.run.workspace import AnyModel, Workspace
from statevc_bench.scores.measures import Measure, Trial
from statevc_bench.systems.anchors import Existing
from statevc_bench.systems.system import System


@dataclass(slots=True)
class _Cell:
    system: System
    pair: Pair
    keep: bool
    job: Job | None = None
    error: str = ""

    @property
    def spoken(self) -> Utterance:
        method = self.system.method
        return method.spoken(self.pair) if isinstance(method, Existing) else self.pair.source

    @property
    def place(self) -> str:
        return _place(self.job.source) if self.job else ""


def _place(source: Recording) -> str:
    """Results lie in the store by source, and in another order each would reopen its segment."""
    return str(source.paths[0])


class Plan:
    def __init__(
        self,
        workspace: Workspace,
        systems: Sequence[System],
        pairs: Sequence[Pair],
        measures: Sequence[Measure],
        keep: int,
        fitting: Fitting | None,
    ) -> None:
        self._workspace, self._measures = workspace, measures
        self.jobs = Jobs(workspace, fitting)
        self._cells = [_Cell(s, p, i < keep) for s in systems for i, p in enumerate(pairs)]
        for cell in self._cells:
            try:
                self._request(cell)
            except UserError as error:
                cell.error = describe(error)

    def _request(self, cell: _Cell) -> None:
        job = cell.job = self.jobs.converted(cell.system, cell.pair)
        job.keep |= cell.keep
        for measure in self._measures:
            job.judges[measure.judge] = measure.stage
            for real in self._real_jobs(measure, cell):
                real.judges[measure.judge] = measure.stage

    def _real_jobs(self, measure: Measure, cell: _Cell) -> list[Job]:
        utterances = measure.real_speech(cell.pair, cell.spoken)
        return [self.jobs.recorded(Recording.of(utterance)) for utterance in utterances]

    def unfinished(self) -> list[Job]:
        jobs = sorted(self.jobs.by_key.values(), key=lambda job: _place(job.source))
        return [job for job in jobs if not is_finished(self._workspace, job)]

    def rows(self, failures: dict[str, str]) -> list[dict[str, Any]]:
        """Return a row per cell from the store. A failed one has its cause and no scores."""
        store = self._workspace.store

        def verdict(key: str, judge: AnyModel) -> Any:
            value = stored_verdict(self._workspace, self.jobs.by_key[key], judge)
            if value is None:
                raise UserError(failures.get(key, "its result is missing from the store"))
            return value

        real_verdict = lru_cache(maxsize=4096)(verdict)

        def scores(cell: _Cell) -> dict[str, Any]:
            if cell.error or cell.job is None:
                raise UserError(cell.error)
            columns: dict[str, Any] = {}
            for measure in self._measures:
                value = verdict(cell.job.key, measure.judge)
                real = [real_verdict(j.key, measure.judge) for j in self._real_jobs(measure, cell)]
                columns |= measure.columns(Trial(cell.pair, cell.spoken, value, real), store)
            return columns | {"clipped": store.get(cell.job.key)["clipped"], "error": ""}

        rows: list[dict[str, Any]] = [
            {"system": c.system.name, "source": c.pair.source.id, "reference": c.pair.reference.id}
            for c in self._cells
        ]
        for row, cell in sorted(
            zip(rows, self._cells, strict=True), key=lambda both: both[1].place
        ):
            try:
                row |= scores(cell)
            except UserError as error:
                row["error"] = str(error)
        return rows

    def kept_audio(self) -> Iterator[tuple[System, Pair, Pcm]]:
        store = self._workspace.store
        for cell in self._cells:
            clip = cell.keep and cell.job and store.get(cell.job.key)
            if clip and (kept := store.get(audio_key(clip["audio"]))):
                yield cell.system, cell.pair, kept["pcm"]
