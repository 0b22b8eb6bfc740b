"""Reading, and on first use unpacking, a folder in LibriSpeech's layout."""

import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from statevc.io.errors import UserError, raise_all
from statevc.io.files import writing_in
from statevc.io.manifest import read_text
from statevc.weights.download import Release, fetch_all
from statevc_bench.corpora.ids import as_text
from statevc_bench.corpora.pairs import Utterance
from statevc_bench.corpora.suffixes import AUDIO

ARCHIVES = {  # their SHA-256, where one is on record
    "test-clean": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
    "test-other": "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29",
    **dict.fromkeys(("dev-other", "train-clean-100", "train-clean-360", "train-other-500")),
}
HINT = (
    "If you have LibriSpeech, set data.root to the folder that holds its splits; or use data=demo."
)


@dataclass(frozen=True)
class Split:
    root: Path
    name: str
    archive: Release | None = None  # to download into root's parent, and unpack

    @staticmethod
    def downloadable(cache_dir: Path, name: str) -> "Split":
        if name not in ARCHIVES:
            raise UserError(f"LibriSpeech has no split {name}; it has {', '.join(ARCHIVES)}")
        url = f"https://www.openslr.org/resources/12/{name}.tar.gz"
        root = cache_dir / "LibriSpeech"
        archive = Release(f"{name}.tar.gz", url, ARCHIVES[name], HINT)
        return Split(root, name, None if (root / name).is_dir() else archive)

    def unpack(self) -> None:
        """Unpack the downloaded archive. The split gets its name only when it is whole."""
        if self.archive is None or (self.root / self.name).is_dir():
            return
        path = self.root.parent / self.archive.name
        self.root.mkdir(exist_ok=True)
        with (
            writing_in(self.root),
            tempfile.TemporaryDirectory(dir=self.root.parent, prefix=".unpacking-") as scratch,
        ):
            unpacked = Path(scratch, "LibriSpeech")
            try:
                with tarfile.open(path) as archive:
                    # What `filter="data"` would leave, which Debian 12's Python 3.11.2 lacks.
                    archive.extraction_filter = lambda member, _: member
                    for member in archive:
                        if member.isfile() and _is_inside(Path(member.name)):
                            archive.extract(member, scratch, set_attrs=False)
            except (tarfile.TarError, EOFError) as error:
                raise UserError(f"{path}: can't be unpacked ({error}); delete it") from None
            if not (unpacked / self.name).is_dir():
                raise UserError(f"{path}: holds no LibriSpeech/{self.name}; delete it")
            for file in unpacked.glob("*.TXT"):
                file.replace(self.root / file.name)
            if not (self.root / self.name).is_dir():  # another run may have been quicker
                (unpacked / self.name).rename(self.root / self.name)

    def utterances(self) -> list[Utterance]:
        """List the split by id. A missing recording stays in, so that the pairs don't shift."""
        sexes, result, problems = self._sexes(), [], []
        for chapter in sorted((self.root / self.name).glob("[!.]*/[!.]*/")):
            files = sorted(chapter.glob("[!.]*"))
            try:
                texts = _texts(files)
            except UserError as error:
                problems.append(str(error))
                continue
            recordings = {
                file.stem: file
                for suffix in reversed(AUDIO)  # of two files of one utterance, the earlier counts
                for file in files
                if file.suffix.lower() == suffix
            }
            untranscribed = sorted(recordings.keys() - texts.keys())
            problems += [f"{recordings[id]}: no .trans.txt has its text" for id in untranscribed]
            speaker = as_text(chapter.parent.name)
            result += [
                Utterance(
                    id,
                    speaker,
                    recordings.get(id, chapter / f"{id}.flac"),
                    text,
                    sexes.get(speaker, ""),
                )
                for id, text in sorted(texts.items())
            ]
        raise_all(problems)
        if not result:
            raise UserError(f"{self.root / self.name}: holds no <speaker>/<chapter>/<id>.flac")
        return result

    def _sexes(self) -> dict[str, str]:
        path = self.root / "SPEAKERS.TXT"
        lines = read_text(path).splitlines() if path.is_file() else []
        # Only the first two fields: a reader's name holds the separator.
        rows = (line.split("|") for line in lines if "|" in line and not line.startswith(";"))
        return {row[0].strip(): row[1].strip().upper() for row in rows}


def _texts(files: list[Path]) -> dict[str, str]:
    return {
        line.split()[0]: "".join(line.split(maxsplit=1)[1:]).strip()
        for file in files
        if file.name.lower().endswith(".trans.txt")
        for line in read_text(file).splitlines()
        if line.strip()
    }


def archives(splits: Iterable[Split]) -> list[tuple[Release, Path]]:
    """The downloads of those splits that aren't unpacked, each with its folder."""
    return [(split.archive, split.root.parent) for split in splits if split.archive]


def fetch_splits(splits: Sequence[Split], also: Iterable[tuple[Release, Path]] = ()) -> None:
    """Download and unpack the splits. Failures are reported together with those of `also`."""
    fetch_all([*also, *archives(splits)])
    for split in splits:
        split.unpack()


def _is_inside(path: Path) -> bool:
    return not path.anchor and ".." not in path.parts
