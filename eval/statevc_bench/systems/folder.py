"""A system whose audio another tool has already made, in a folder."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from statevc.io.errors import UserError
from statevc.io.settings import settings
from statevc_bench.corpora.ids import as_text, file_name
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.suffixes import NOT_AUDIO
from statevc_bench.systems.finished import Finished


@settings
class Folder(Finished):
    """Holds `<source>_to_<reference>.<suffix>` for each pair, in any audio format.

    For seed-tts-eval's list, a file may have its line's name, as that project's scorer expects.
    """

    path: Path

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        folder, by_stem = self.path.expanduser(), defaultdict(list)
        if not folder.is_dir():
            raise UserError(f"method.path={self.path}: no such folder")
        for file in sorted(folder.iterdir()):
            if file.suffix.lower() not in NOT_AUDIO:
                by_stem[as_text(file.stem).casefold()].append(file)
        return by_stem

    def _found(self, pair: Pair) -> list[Path]:
        stems = {file_name(pair.name).casefold(), pair.alias.casefold()} - {""}
        return sorted(file for stem in stems for file in self._files.get(stem, []))

    def file(self, pair: Pair) -> Path:
        found = self._found(pair) or [self.path / f"{file_name(pair.name)}.wav"]
        if len(found) > 1:
            raise UserError(f"{found[0]} and {found[1].name} are the same pair; keep one")
        return found[0]

    def check(self, pairs: list[Pair]) -> None:
        if not any(map(self._found, pairs)):
            raise UserError(
                f"method.path={self.path}: holds none of the {len(pairs):,} pairs, whose files "
                f"are named like {file_name(pairs[0].name)}.wav"
            )
        Finished.check(self, pairs)
