"""A folder with a subfolder per speaker, with or without transcripts. VCTK is one."""

import logging
import os
import re
from pathlib import Path

from statevc.io import audio
from statevc.io.errors import UserError, raise_all
from statevc.io.manifest import read_text
from statevc.io.settings import settings
from statevc_bench.corpora.base import Corpus
from statevc_bench.corpora.ids import as_text, unique_ids
from statevc_bench.corpora.pairs import Pair, Utterance, make_pairs
from statevc_bench.corpora.suffixes import AUDIO, NOT_AUDIO

log = logging.getLogger("statevc")
MAX_LISTED = 20
TEXT_SUFFIXES = (".txt", ".lab", ".normalized.txt")
VCTK_AUDIO = ("wav48_silence_trimmed", "wav48")  # beside `txt`, in releases 0.92 and 0.80


@settings
class Speakers(Corpus):
    path: Path

    @property
    def title(self) -> str:
        return f"the speakers in {as_text(self.path.expanduser().resolve().name)}"

    def pairs(self, seed: int, cache_dir: Path) -> list[Pair]:
        root = self.path.expanduser().absolute()
        if not root.is_dir():
            raise UserError(f"data.path={self.path}: no such folder")
        root = next((root / name for name in VCTK_AUDIO if (root / name).is_dir()), root)
        files = {folder: files_below(folder) for folder in sorted(root.glob("[!.]*/"))}
        speakers = _recordings(root, files)
        if len(set(speakers.values())) < 2:
            raise UserError(f"data.path={self.path}: needs at least 2 subfolders that hold audio")
        ids, sexes = unique_ids(speakers), _sexes(root.parent / "speaker-info.txt")
        beside = [file for own in files.values() for file in own] + files_below(root.parent / "txt")
        texts, utterances, problems = {_folded(file): file for file in beside}, [], []
        for file, speaker in speakers.items():
            try:
                text, sex = _text(file, root, texts), sexes.get(speaker.lstrip("p"), "")
                utterances.append(Utterance(ids[file], speaker, file, text, sex))
            except UserError as error:
                problems.append(str(error))
        raise_all(problems)
        return make_pairs(utterances, seed)


def files_below(folder: Path) -> list[Path]:
    """Every file below `folder` that isn't hidden, through links too."""

    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename}: {error.strerror}")

    found, seen = [], set()
    for parent, folders, names in os.walk(folder, True, refuse, True) if folder.is_dir() else ():
        seen.add(Path(parent).resolve())
        folders[:] = [f for f in folders if f[0] != "." and Path(parent, f).resolve() not in seen]
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(found)


def _recordings(root: Path, files: dict[Path, list[Path]]) -> dict[Path, str]:
    """Return each recording's speaker, and say what is left out."""
    loose = [file for file in sorted(root.glob("[!.]*")) if file.suffix.lower() in AUDIO]
    speakers: dict[Path, str] = {}
    skipped = [f"{file}: is in no speaker's folder" for file in loose]
    for folder, own in files.items():
        before = len(speakers)
        for file in own:
            suffix = file.suffix.lower()
            # VCTK 0.92 has each utterance twice, from two microphones.
            if suffix in NOT_AUDIO or (root.name in VCTK_AUDIO and file.stem.endswith("_mic2")):
                continue
            try:
                if suffix not in AUDIO:  # a damaged one stays in, and its pairs fail by name
                    audio.seconds(file)
                speakers[file] = as_text(folder.name)
            except UserError as error:
                skipped.append(str(error))
        if len(speakers) == before:
            skipped.insert(0, f"{folder}: holds no audio")
    if skipped:
        heading = f"warning: {len(skipped):,} left out of the corpus"
        heading += ", among them:" if len(skipped) > MAX_LISTED else ":"
        log.warning("\n  ".join([heading, *skipped[:MAX_LISTED]]))
    return speakers


def _folded(path: Path) -> str:
    return as_text(str(path)).casefold()


def _text(file: Path, root: Path, files: dict[str, Path]) -> str | None:
    """The transcript beside the recording, or at the same place under VCTK's `txt`."""
    stems = file.stem, file.name, re.sub(r"_mic1$", "", file.stem)
    for folder in (file.parent, root.parent / "txt" / file.parent.relative_to(root)):
        for name in (f"{stem}{suffix}" for stem in stems for suffix in TEXT_SUFFIXES):
            if found := files.get(_folded(folder / name)):
                words = read_text(found).split()
                # As in Kaldi and LibriSpeech, a line may start with the id. `yes.txt` has none.
                if words[:1] == [file.stem] and re.search(r"\d[-_]|[-_]\d", file.stem):
                    del words[0]
                return " ".join(words) or None
    return None


def _sexes(path: Path) -> dict[str, str]:
    """From VCTK's table of `ID AGE GENDER ...`."""
    rows = (line.split() for line in read_text(path).splitlines()) if path.is_file() else ()
    return {row[0].lstrip("p"): row[2] for row in rows if row[2:3] in (["F"], ["M"])}
