"""LibriSpeech (Panayotov, Chen, Povey and Khudanpur, 2015), and the demo corpus in its layout."""

from pathlib import Path

from statevc.io.errors import UserError
from statevc.io.settings import settings
from statevc_bench.corpora.base import Corpus
from statevc_bench.corpora.pairs import Pair, make_pairs
from statevc_bench.corpora.splits import ARCHIVES, Split

DEMO = Path(__file__).resolve().with_name("demo")


@settings
class LibriSpeech(Corpus):
    split: str = "test-clean"

    @property
    def title(self) -> str:
        return f"LibriSpeech {self.split}"

    @property
    def is_english(self) -> bool:
        return self.split in ARCHIVES

    def splits(self, cache_dir: Path) -> list[Split]:
        if self.root is None:
            return [Split.downloadable(cache_dir, self.split)]
        root = self.root.expanduser()
        if not root.is_dir():
            raise UserError(f"data.root={self.root}: no such folder")
        if not (root / self.split).is_dir():
            found = ", ".join(sorted(path.name for path in root.glob("[!.]*/"))[:10])
            raise UserError(
                f"data.root={self.root} has no folder {self.split} (data.split). It should be "
                f"the folder that holds the splits, and it holds: {found or 'no folders'}"
            )
        return [Split(root, self.split)]

    def pairs(self, seed: int, cache_dir: Path) -> list[Pair]:
        return make_pairs(self.splits(cache_dir)[0].utterances(), seed)

    def fitting_split(self, cache_dir: Path) -> Split:
        if self.fit_split == self.split:
            raise UserError(
                f"data.fit_split={self.fit_split} is the split under test; fit on other "
                "speakers, for example with data.fit_split=dev-other"
            )
        return super().fitting_split(cache_dir)


@settings
class Demo(Corpus):
    """Three synthetic voices with one source each: 6 pairs."""

    @property
    def title(self) -> str:
        return "the synthetic demo corpus"

    @property
    def is_english(self) -> bool:
        return True

    def pairs(self, seed: int, cache_dir: Path) -> list[Pair]:
        return make_pairs(Split(DEMO, "test").utterances(), seed, sources_per_speaker=1)

    def fitting_split(self, cache_dir: Path) -> Split:
        return Split(DEMO, "fit")
