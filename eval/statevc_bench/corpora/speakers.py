"""A folder with a subfolder per speaker, with or without transcripts. VCTK is one."""

import re
from pathlib import Path

from statevc.io.errors import UserError
from statevc.io.manifest import read_text
from statevc.io.settings import settings
from statevc_bench.corpora.base import Corpus
from statevc_bench.corpora.ids import unique_ids
from statevc_bench.corpora.pairs import Pair, Utterance, make_pairs

AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf", ".sph"}
TEXT_SUFFIXES = (".txt", ".lab", ".normalized.txt")
VCTK_AUDIO = ("wav48_silence_trimmed", "wav48")  # beside `txt`, in releases 0.92 and 0.80


@settings
class Speakers(Corpus):
    path: Path

    @property
    def title(self) -> str:
        return f"the speakers in {self.path.expanduser().resolve().name}"

    def pairs(self, seed: int, cache_dir: Path) -> list[Pair]:
        root = self.path.expanduser().absolute()
        if not root.is_dir():
            raise UserError(f"data.path={self.path}: no such folder")
        root = next((root / name for name in VCTK_AUDIO if (root / name).is_dir()), root)
        speakers = {
            file: folder.name
            for folder in sorted(root.glob("[!.]*/"))
            for file in sorted(folder.rglob("[!.]*"))
            # VCTK 0.92 has each utterance twice, from two microphones.
            if file.suffix.lower() in AUDIO_SUFFIXES
            and not (root.name in VCTK_AUDIO and file.stem.endswith("_mic2"))
        }
        if len(set(speakers.values())) < 2:
            raise UserError(f"data.path={self.path}: needs at least 2 subfolders that hold audio")
        ids, sexes = unique_ids(speakers), _sexes(root.parent / "speaker-info.txt")
        texts = _text_files([*root.glob("[!.]*/"), *(root.parent / "txt").glob("[!.]*/")])
        return make_pairs(
            (
                Utterance(
                    ids[file],
                    speaker,
                    file,
                    _text(file, root, texts),
                    sexes.get(speaker.lstrip("p"), ""),
                )
                for file, speaker in speakers.items()
            ),
            seed,
        )


def _text_files(folders: list[Path]) -> dict[str, Path]:
    return {str(file).casefold(): file for folder in folders for file in folder.rglob("*")}


def _text(file: Path, root: Path, files: dict[str, Path]) -> str | None:
    """The transcript beside the recording, or at the same place under VCTK's `txt`."""
    stem = re.sub(r"_mic1$", "", file.stem)
    for folder in (file.parent, root.parent / "txt" / file.parent.relative_to(root)):
        for name in (f"{base}{suffix}" for base in (file.stem, stem) for suffix in TEXT_SUFFIXES):
            if found := files.get(str(folder / name).casefold()):
                return " ".join(read_text(found).split()) or None
    return None


def _sexes(path: Path) -> dict[str, str]:
    """From VCTK's table of `ID AGE GENDER ...`."""
    rows = (line.split() for line in read_text(path).splitlines()) if path.is_file() else ()
    return {row[0].lstrip("p"): row[2] for row in rows if row[2:3] in (["F"], ["M"])}
