"""The plan of a run: a cell per system and pair, its clips, and in the end its row of scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from statevc.io.audio import Pcm
from statevc.io.errors import UserError, describe
from statevc_bench.corpora.conditions import Inputs
from statevc_bench.corpora.ids import as_text
from statevc_bench.corpora.pairs import Pair, Utterance
from statevc_bench.corpora.recordings import Recording
from statevc_bench.results.privacy import without_paths
from statevc_bench.run.clips import Clip, Clips, is_finished, stored_audio, stored_verdict
from statevc_bench.run.edits import StoredEdits
from statevc_bench.run.fitting import Fitting
from statevc_bench.run.own_code import Trace
from statevc_bench.run.workspace import Workspace
from statevc_bench.scores.measures import Judge, Measure, Transcript, Trial
from statevc_bench.systems.anchors import Existing
from statevc_bench.systems.own import OwnCode, code_of
from statevc_bench.systems.system import System


@dataclass(slots=True, eq=False)
class Cell:
    system: System
    pair: Pair
    keep: bool
    clip: Clip | None = None
    error: str = ""

    @property
    def spoken(self) -> Utterance:
        method = self.system.method
        return method.spoken(self.pair) if isinstance(method, Existing) else self.pair.source

    @property
    def id(self) -> tuple[str, str]:
        return self.system.name, self.pair.name

    @property
    def place(self) -> str:
        return _place(self.clip.source) if self.clip else ""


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
        inputs: Inputs,
    ) -> None:
        self._workspace, self._measures = workspace, measures
        self._edits = StoredEdits(workspace.store)
        self.clips = Clips(workspace, fitting, inputs)
        self._cells = [Cell(s, p, i < keep) for s in systems for i, p in enumerate(pairs)]
        for cell in self._cells:
            try:
                self._request(cell)
            except UserError as error:
                cell.error = describe(error)

    def _request(self, cell: Cell) -> None:
        clip = cell.clip = self.clips.converted(cell.system, cell.pair)
        clip.keep |= cell.keep
        for measure in self._measures:
            judge = measure.judge_for(cell.pair, cell.spoken)
            self._workspace.identity(judge)  # if it is to hear a missing file, the cell fails here
            clip.judges[judge] = measure.stage
            for real in self._real_clips(measure, cell):
                real.judges[judge] = measure.stage
            if isinstance(measure, Transcript) and cell.spoken.text:
                reading = measure.reading_of(cell.spoken)
                clip.texts[judge] = reading.wanted(cell.spoken.text), reading

    def _real_clips(self, measure: Measure, cell: Cell) -> list[Clip]:
        utterances = measure.real_speech(cell.pair, cell.spoken)
        return [self.clips.recorded(Recording.of(utterance)) for utterance in utterances]

    def traces(self, code: OwnCode) -> dict[Cell, Trace]:
        """What the store holds of the outputs of a user's method or judge."""
        found, judging = {}, [m for m in self._measures if m.judge == code]
        for cell in self._cells:
            if cell.error or cell.clip is None:
                continue
            entry = (
                self._workspace.store.get(cell.clip.key)
                if code_of(cell.clip.method) == code
                else None
            )
            for measure in judging:
                judge = measure.judge_for(cell.pair, cell.spoken)
                entry = stored_verdict(self._workspace, cell.clip, judge)
            if entry:
                found[cell] = entry["trace"]
        return found

    def conversions(self, system: System) -> list[Clip]:
        """The system's clips, in the order of the pairs; none if its audio was already there."""
        own = (cell.clip for cell in self._cells if cell.system is system)
        return [clip for clip in own if clip and clip.method]

    def spoken(self) -> list[Utterance]:
        """For each of `rows`, the utterance whose words its clip should say."""
        return [cell.spoken for cell in self._cells]

    def files(self) -> set[Path]:
        """Every recording that the run reads."""
        recordings = {r for c in self.clips.by_key.values() for r in (c.source, c.reference)}
        return {path for recording in recordings for path in recording.files}

    def unfinished(self) -> list[Clip]:
        clips = sorted(self.clips.by_key.values(), key=lambda clip: _place(clip.source))
        return [clip for clip in clips if not is_finished(self._workspace, clip)]

    def rows(self, failures: dict[str, str]) -> list[dict[str, Any]]:
        """Return a row per cell from the store. A failed one has its cause and no scores."""
        store = self._workspace.store

        def verdict(key: str, judge: Judge) -> Any:
            value = stored_verdict(self._workspace, self.clips.by_key[key], judge)
            if value is None:
                raise UserError(failures.get(key, "its result is missing from the store"))
            return value

        real_verdict = lru_cache(maxsize=4096)(verdict)

        def scores(cell: Cell) -> dict[str, Any]:
            if cell.error or cell.clip is None:
                raise UserError(cell.error)
            columns: dict[str, Any] = {}
            for measure in self._measures:
                judge = measure.judge_for(cell.pair, cell.spoken)
                value = verdict(cell.clip.key, judge)
                real = [real_verdict(j.key, judge) for j in self._real_clips(measure, cell)]
                columns |= measure.columns(
                    Trial(cell.pair, cell.spoken, value, real, self._edits.get)
                )
            made = store.get(cell.clip.key)
            return columns | {fact: made[fact] for fact in ("clipped", "audio", "precision")}

        rows: list[dict[str, Any]] = [
            {
                "system": c.system.name,
                "source": c.pair.source.id,
                "reference": c.pair.reference.id,
                "error": "",
            }
            for c in self._cells
        ]
        for row, cell in sorted(
            zip(rows, self._cells, strict=True), key=lambda both: both[1].place
        ):
            try:
                row |= scores(cell)
            except UserError as error:
                row["error"] = as_text(without_paths(str(error)))
        return rows

    def kept_audio(self) -> Iterator[tuple[System, Pair, Pcm]]:
        for cell in self._cells:
            pcm = stored_audio(self._workspace, cell.clip) if cell.keep and cell.clip else None
            if pcm is not None:
                yield cell.system, cell.pair, pcm
