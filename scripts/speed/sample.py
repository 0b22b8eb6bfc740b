"""What every arm works on: a few sources with all 39 targets each, as in a full run."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

from statevc.io import audio
from statevc.io.audio import Wave
from statevc.weights.locate import home
from statevc_bench import cli
from statevc_bench.corpora.librispeech import LibriSpeech
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.splits import fetch_splits
from statevc_bench.results.run import clip_path

MAX_SPOKEN = 120  # pairs that are converted for Whisper to hear


@dataclass(frozen=True)
class Sample:
    pairs: list[Pair]
    speech: list[Path]  # what Whisper hears for each pair, since stand-in weights make noise
    work: Path
    models_dir: Path
    device: str

    def heard(self, indices: range) -> list[Wave]:
        return [audio.read(self.speech[i]) for i in indices]

    def spread(self, count: int) -> range:
        """About `count` pairs from all sources, as many garbled ones as clear."""
        step = max(len(self.pairs) // count, 1)
        return range(0, len(self.pairs), step - 1 + step % 2)[:count]

    def manifest(self, name: str, indices: range) -> Path:
        path = self.work / f"{name}.tsv"
        with path.open("w", newline="") as stream:
            writer = csv.writer(stream, delimiter="\t")
            writer.writerow(["source", "reference", "text", "output"])
            for pair in (self.pairs[i] for i in indices):
                files = pair.source.path.absolute(), pair.reference.path.absolute()
                writer.writerow([*files, pair.source.text, self.work / name / f"{pair.name}.wav"])
        return path


def chosen_pairs(root: Path | None, sources: int) -> list[Pair]:
    corpus = LibriSpeech(root=root)
    fetch_splits(corpus.splits(home()))
    every_pair = corpus.pairs(0, home())
    # One source from the middle of each equal share of the lengths.
    by_length = sorted(
        {pair.source for pair in every_pair}, key=lambda u: (audio.seconds(u.path), u.id)
    )
    chosen = [by_length[len(by_length) * (2 * i + 1) // (2 * sources)] for i in range(sources)]
    return [pair for source in chosen for pair in every_pair if pair.source == source]


def make_sample(
    root: Path | None, sources: int, work: Path, models_dir: Path, device: str
) -> Sample:
    pairs = chosen_pairs(root, sources)
    methods = ("statevc", "knnvc")  # kNN-VC's garbled speech takes Whisper longer
    step = math.ceil(len(pairs) / MAX_SPOKEN)  # so many pairs share each method's conversion
    speech = [
        work / methods[i % 2] / clip_path(methods[i % 2], pairs[i - i % (2 * step) + i % 2].name)
        for i in range(len(pairs))
    ]
    sample = Sample(pairs, speech, work, models_dir, device)
    for first, method in enumerate(methods):
        manifest = sample.manifest(method, range(first, len(pairs), 2 * step))
        cli.main(
            [
                *("stack=embedded", "data=manifest", f"data.path={manifest}", f"method={method}"),
                *(
                    "judge.language=en",
                    "audio.keep=all",
                    f"models_dir={models_dir}",
                    f"device={device}",
                    f"output_dir={work / method}",
                ),
            ]
        )
    return sample
