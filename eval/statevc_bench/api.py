"""The Python API. It leaves the caller's torch settings, threads and random state as they were."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from statevc.backbones.base import Encoded
from statevc.compute.guest import as_guest
from statevc.compute.memory import keep_freed_memory
from statevc.compute.runtime import Runtime
from statevc.compute.stopwatch import Stopwatch
from statevc.io import audio as audio_io
from statevc.io.audio import Audio, Wave
from statevc.io.errors import UserError
from statevc.weights.locate import fetch_weights, warn_of_unreleased
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.results.run import Run
from statevc_bench.run.launch.base import Inline
from statevc_bench.run.pipeline import GPU_BATCH
from statevc_bench.run.runner import Runner
from statevc_bench.scores.measures import cosine, word_columns
from statevc_bench.scores.metrics import PAPER_METRICS
from statevc_bench.scores.text import as_spoken, edits
from statevc_bench.systems.errors import own_errors_unwrapped

__all__ = ["Run", "Scorer", "evaluate", "load"]
AnyPath = str | os.PathLike[str]
MAX_REMEMBERED = 4096  # references whose embeddings a Scorer keeps


def evaluate(
    systems: Mapping[str, Any] | None = None,
    overrides: Sequence[str] = (),
    *,
    config_dir: AnyPath | None = None,
) -> Run:
    """Run the benchmark as `statevc-bench` does, write its files, and return the run.

    Args:
        systems: what to compare, each under the name that the tables give it. A value is a
            method's name ("knnvc"), a built-in method (`KnnVC(k=8)`), a function from source and
            reference features to converted ones, or an object with `convert_audio`. Your own
            functions and objects run anew on every call, and their exceptions reach you.
        overrides: the command's `key=value` arguments, such as ["stack=embedded", "data=demo"].
        config_dir: a folder with more configs, as `--config-dir` takes.

    Raises:
        ValueError: for a bad setting or input. A pair that fails for another cause than your own
            code is recorded in `scores["error"]`, and the run goes on.
    """
    if isinstance(overrides, str) or not isinstance(systems, Mapping | None) or systems == {}:
        raise UserError('evaluate takes {"name": system, ...} and a list of "key=value" overrides')
    with own_errors_unwrapped(), as_guest(), Stopwatch() as watch:
        configs = Configs(Path(config_dir) if config_dir else None)
        setup = load_setup(expand(overrides, multirun=False)[0], configs, systems)
        several = len(setup.seeds) > 1 or len(setup.conditions) > 1
        if setup.dry_run or setup.download_only or not setup.systems or several:
            raise UserError(
                "dry_run, download_only, experiment=pairs, and lists of seeds or conditions "
                "need the command"
            )
        if not isinstance(setup.launcher, Inline) and any(
            code.in_process for code in setup.own_code
        ):
            raise UserError("your own functions and objects run in this process: drop `launcher`")
        setup.check_machine()
        with Runner(setup) as runner:
            return runner.run(setup.seeds[0], setup.output_dir.absolute(), watch)[0]


def load(folder: AnyPath) -> Run:
    """Return the finished run in `folder`. No model is loaded."""
    return Run.load(Path(folder).expanduser().absolute())


class Scorer:
    """Scores audio with a stack's two judges, which it loads once. It writes no results.

    Audio is a path or `(samples, rate)`. Bad input raises ValueError.

    Args:
        stack: "paper" for the x-vector, or "embedded" for GE2E. Both use Whisper-base.
        models_dir: the folder of weights; by default ~/.cache/statevc/models.
        device: "auto", "cpu", "cuda" or "cuda:N".
    """

    def __init__(
        self, stack: str = "paper", *, models_dir: AnyPath | None = None, device: str = "auto"
    ) -> None:
        overrides = [f"stack={stack}", f"models_dir={models_dir or 'null'}"]
        setup = load_setup(expand(overrides, multirun=False)[0], Configs())
        runtime = Runtime(setup.runtime.models_dir, str(device))
        judges = [measure.judge for measure in setup.measures[:2]]
        weights = [own for judge in judges for own in judge.weights]
        keep_freed_memory()
        with as_guest():
            self.device = runtime.device
            fetch_weights(weights, runtime.models_dir)
            self._embed, self._transcribe = (judge.load(runtime) for judge in judges)
        warn_of_unreleased(own.describe(runtime.models_dir) for own in weights)
        self._voices: dict[bytes, Encoded] = {}

    def score(self, audio: Audio, reference: Audio, text: str) -> dict[str, Any]:
        """Score a clip that should say `text` in the voice of `reference`.

        Returns `sim`, `wer`, `cer`, `hypothesis` and the edit counts, as a row of scores.csv has.
        """
        return self.score_batch([audio], [reference], [text])[0]

    def score_batch(
        self, audios: Sequence[Audio], references: Sequence[Audio], texts: Sequence[str]
    ) -> list[dict[str, Any]]:
        """Return `score` for each clip, in less time than a call for each."""
        if isinstance(texts, str) or not len(audios) == len(references) == len(texts):
            raise UserError("score_batch takes three lists of one length")
        if not all(isinstance(text, str) for text in texts):
            raise UserError("a text should be the words that its clip should say")
        rows = []
        for start in range(0, len(audios), GPU_BATCH):
            batch = range(start, min(start + GPU_BATCH, len(audios)))
            clips = [_as_saved(audios[i], f"clip {i}", may_be_silent=True) for i in batch]
            with as_guest():
                voices = [self._voice(_as_saved(references[i], f"reference {i}")) for i in batch]
                judged = zip(
                    batch, voices, self._embed(clips), self._transcribe(clips), strict=True
                )
            for i, voice, embedding, heard in judged:
                wanted = as_spoken(texts[i])
                words = word_columns(wanted, heard, edits(wanted, heard))
                rows.append({"sim": cosine(embedding, voice), **words})
        return rows

    @staticmethod
    def pool(scores: Iterable[Mapping[str, Any]]) -> dict[str, float]:
        """Return the tables' `sim`, `wer` and `cer` for these clips' scores.

        WER is all word errors over all words, and so not the mean of the clips' WERs.
        """
        rows, pooled = list(scores), {}
        for metric in PAPER_METRICS:
            values = np.array([[row[column] for row in rows] for column in metric.columns], float)
            above, below = (float(terms.sum()) for terms in metric.terms(values))
            pooled[metric.name] = above / below if below else np.nan
        return pooled

    def _voice(self, wave: Wave) -> Encoded:
        key = hashlib.sha256(wave.tobytes()).digest()
        if key not in self._voices:
            if len(self._voices) == MAX_REMEMBERED:
                self._voices.clear()
            self._voices[key] = self._embed([wave])[0]
        return self._voices[key]


def _as_saved(audio: Audio, name: str, may_be_silent: bool = False) -> Wave:
    """Judges hear the 16-bit audio that would be saved."""
    return audio_io.from_pcm(audio_io.quantise(audio_io.load(audio, name, may_be_silent))[0])
