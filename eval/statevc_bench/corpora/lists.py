"""Corpora that list their own pairs: a manifest, and seed-tts-eval's list."""

import os
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from statevc.io import audio
from statevc.io.errors import UserError, raise_all
from statevc.io.manifest import named_file, read_manifest, read_text
from statevc.io.settings import settings
from statevc_bench.corpora.base import Corpus
from statevc_bench.corpora.ids import as_text, unique_ids
from statevc_bench.corpora.languages import language_code
from statevc_bench.corpora.pairs import SOURCES_PER_SPEAKER, Pair, Utterance, named_apart

OPTIONAL_COLUMNS = (
    *("text", "source_speaker", "reference_speaker"),
    *("source_sex", "reference_sex", "language"),
)
_SEXES = dict.fromkeys(("f", "female", "woman"), "F") | dict.fromkeys(("m", "male", "man"), "M")


@dataclass(frozen=True)
class _Line:
    number: int
    source: Path
    reference: Path
    text: str
    source_speaker: str = ""
    reference_speaker: str = ""
    source_sex: str = ""
    reference_sex: str = ""
    language: str = ""  # of the source
    name: str = ""  # of its output


def absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.expanduser().absolute()))  # a link keeps its own name


@settings
class _Listed(Corpus):
    path: Path

    has_held_out_speech: ClassVar[bool] = False

    @abstractmethod
    def _lines(self) -> Iterator[_Line]: ...

    @property
    def title(self) -> str:
        return f"the pairs of {as_text(self.path.name)}"

    def pairs(self, seed: int, cache_dir: Path) -> list[Pair]:
        if seed:
            raise UserError(f"pairs.seed={seed}: {self.path} fixes the pairs, so there is no draw")
        lines = list(self._lines())
        if not lines:
            raise UserError(f"{self.path}: lists no pairs")
        speakers = self._check(lines)
        ids = unique_ids(speakers)
        sexes, languages = self._sexes(lines, speakers), self._languages(lines)

        def utterance(path: Path, text: str = "") -> Utterance:
            sex, language = sexes.get(speakers[path] or path, ""), languages.get(path, "")
            return Utterance(ids[path], speakers[path], path, text or None, sex, language)

        sources = [utterance(line.source, line.text) for line in lines]
        spoken: defaultdict[str, dict[Path, Utterance]] = defaultdict(dict)
        for source in sources:
            if source.speaker and len(spoken[source.speaker]) < SOURCES_PER_SPEAKER:
                spoken[source.speaker][source.path] = source
        pairs, names = [], Counter(line.name.casefold() for line in lines)
        for line, source in zip(lines, sources, strict=True):
            reference = utterance(line.reference)
            heard = (line.source, line.reference)
            others = tuple(u for u in spoken[reference.speaker].values() if u.path not in heard)
            alias = line.name if names[line.name.casefold()] == 1 else ""
            pairs.append(Pair(source, reference, held_out=others, alias=alias))
        return named_apart(pairs)

    def _sexes(self, lines: list[_Line], speakers: dict[Path, str]) -> dict[str | Path, str]:
        """By speaker, or by file where that has none. One line is enough to give it."""
        problems, sexes = [], dict[str | Path, str]()
        for line in lines:
            for path, typed in (
                (line.source, line.source_sex),
                (line.reference, line.reference_sex),
            ):
                who, where = speakers[path] or path, f"{self.path}, line {line.number}"
                sex = _SEXES.get(typed.lower(), "")
                if typed and not sex:
                    problems.append(f"{where}: the sex {typed} should be F, M or empty")
                elif sex and sexes.setdefault(who, sex) != sex:
                    problems.append(f"{where}: {who} has the sex {sex}, but {sexes[who]} above")
        raise_all(problems)
        return sexes

    def _languages(self, lines: list[_Line]) -> dict[Path, str]:
        problems, languages = [], dict[Path, str]()
        for line in (line for line in lines if line.language):
            where = f"{self.path}, line {line.number}: "
            try:
                code = language_code(line.language, where)
            except UserError as error:
                problems.append(str(error))
                continue
            if (first := languages.setdefault(line.source, code)) != code:
                problems.append(f"{where}{line.source.name} is in {code}, but in {first} above")
        raise_all(problems)
        return languages

    def _check(self, lines: list[_Line]) -> dict[Path, str]:
        """Report every faulty line together. Return each file's speaker."""
        problems, speakers, seen = [], dict[Path, str](), dict[tuple[Path, Path], int]()
        spellings: dict[str, str] = {}
        for line in lines:
            causes = []
            if (
                first := seen.setdefault((line.source, line.reference), line.number)
            ) != line.number:
                causes.append(f"the same pair as line {first}")
            for path, speaker in (
                (line.source, line.source_speaker),
                (line.reference, line.reference_speaker),
            ):
                if path not in speakers:
                    try:
                        audio.check(path)
                    except UserError as error:
                        causes.append(str(error))
                if (other := spellings.setdefault(speaker.casefold(), speaker)) != speaker:
                    causes.append(f"is the speaker {speaker} the {other} above? Spell them alike")
                known = speakers[path] = speakers.get(path) or speaker
                if speaker and speaker != known:
                    causes.append(f"{path.name} has the speaker {speaker}, but {known} above")
            problems += [f"{self.path}, line {line.number}: {cause}" for cause in causes]
        raise_all(problems)
        return speakers


@settings
class Manifest(_Listed):
    """Relative paths start at the working directory, as in the StateVC authors' manifests."""

    def _lines(self) -> Iterator[_Line]:
        for row in read_manifest(self.path.expanduser(), ("source", "reference"), OPTIONAL_COLUMNS):
            files = (absolute(named_file(row.cells[side])) for side in ("source", "reference"))
            yield _Line(
                row.line,
                next(files),
                next(files),
                *(as_text(row.cells.get(c, "")) for c in OPTIONAL_COLUMNS),
            )


@settings
class SeedTts(_Listed):
    """Lines of `name|prompt text|prompt audio|text|audio`: the audio takes the prompt's voice."""

    def _lines(self) -> Iterator[_Line]:
        path = self.path.expanduser()
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if not line.strip():
                continue
            cells = [cell.strip() for cell in line.split("|")]
            if len(cells) != 5:
                raise UserError(
                    f"{path}, line {number}: {len(cells)} fields, not the 5 of "
                    "non_para_reconstruct_meta.lst (name|prompt text|prompt audio|text|audio)"
                )
            source, reference = (absolute(named_file(str(path.parent / cells[i]))) for i in (4, 2))
            yield _Line(number, source, reference, cells[3], name=cells[0])
