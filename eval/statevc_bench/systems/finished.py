"""Systems whose audio another tool has already made, and a table with a column for each."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from statevc.io import audio
from statevc.io.errors import UserError
from statevc.io.manifest import named_file, read_manifest
from statevc.io.wording import check_known
from statevc_bench.corpora.lists import OPTIONAL_COLUMNS, absolute
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.suffixes import AUDIO
from statevc_bench.systems.anchors import Existing

log = logging.getLogger("statevc")
MAX_LISTED = 100


class Finished(Existing):
    def check(self, pairs: list[Pair]) -> None:
        problems = []
        for pair in pairs:
            try:
                audio.check(self.file(pair))
            except UserError as error:
                problems.append(f"  {error}")
        if problems:
            heading = f"error: {len(problems):,} of {len(pairs):,} pairs will count as failed:"
            more = ["  scores.csv will name the rest"] if len(problems) > MAX_LISTED else []
            log.error("\n".join([heading, *problems[:MAX_LISTED], *more]))


@dataclass(frozen=True)
class Column(Finished):
    table: Path
    heading: str
    cells: dict[tuple[Path, Path], str] = field(compare=False)  # by source and reference

    def file(self, pair: Pair) -> Path:
        if not (
            cell := self.cells.get((absolute(pair.source.path), absolute(pair.reference.path)))
        ):
            raise UserError(f"{self.table}: has no {self.heading} for {pair.name}")
        return absolute(named_file(cell))


def columns(table: Path, names: list[str] | None) -> list[Column]:
    """The columns of these names, or else all that name audio files."""
    rows = read_manifest(table, ("source", "reference"), OPTIONAL_COLUMNS)
    pairs = [
        (absolute(named_file(r.cells["source"])), absolute(named_file(r.cells["reference"])))
        for r in rows
    ]
    if len(set(pairs)) < len(pairs):
        raise UserError(f"{table}: lists a pair twice")
    headings = [heading for heading, _ in rows[0].others]
    found = [
        Column(
            table, heading, {pair: row.others[i][1] for pair, row in zip(pairs, rows, strict=True)}
        )
        for i, heading in enumerate(headings)
    ]
    check_known(f"{table}: has no column", names or (), headings)
    if names is None:
        names = [
            c.heading
            for c in found
            if any(cell.lower().endswith(AUDIO) for cell in c.cells.values())
        ]
        if rest := [heading for heading in headings if heading and heading not in names]:
            log.info(
                "%s: not taken as systems, since they name no audio: %s", table, ", ".join(rest)
            )
    if not names or "" in names or any(headings.count(name) > 1 for name in names):
        raise UserError(
            f"{table}: needs a column of audio files per system, each with its own heading"
        )
    return [found[headings.index(name)] for name in names]
