"""The Python API. It leaves the caller's torch settings, threads and random state as they were."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from statevc.backbones.base import Encoded
from statevc.compute.guest import as_guest
from statevc.compute.memory import keep_freed_memory
from statevc.compute.runtime import AnyModel, Runtime
from statevc.compute.stopwatch import Stopwatch
from statevc.io import audio as audio_io
from statevc.io.audio import Audio, Wave
from statevc.io.errors import UserError
from statevc.weights.locate import fetch_weights, warn_of_unreleased
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.corpora.pairs import Pair, Utterance
from statevc_bench.results.run import Run
from statevc_bench.run.launch.base import Inline
from statevc_bench.run.pipeline import GPU_BATCH
from statevc_bench.run.runner import Runner
from statevc_bench.scores.extra_measures import PredictedMos
from statevc_bench.scores.measures import Measure, Similarity, Transcript, Trial
from statevc_bench.scores.text import edits
from statevc_bench.systems.errors import own_errors_unwrapped

__all__ = ["Run", "Scorer", "evaluate", "load"]
AnyPath = str | os.PathLike[str]
MAX_REMEMBERED = 4096  # references whose embeddings a Scorer keeps
# What a Scorer shows its measures in place of a corpus's pair.
_PAIR = Pair(Utterance("source", "", Path()), Utterance("reference", "", Path()))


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
    """Scores audio with a run's judges, which it loads once. It writes no results.

    Audio is a path or `(samples, rate)`. Bad input raises ValueError.

    Args:
        stack: "paper" for the x-vector, or "embedded" for GE2E. Both use Whisper-base.
        overrides: the command's arguments that choose other judges, such as ["judge=seedtts"] or
            ["judge.language=de", "judge.extra=[utmos]"].
        models_dir: the folder of weights; by default ~/.cache/statevc/models.
        device: "auto", "cpu", "cuda" or "cuda:N".
    """

    def __init__(
        self,
        stack: str = "paper",
        *,
        overrides: Sequence[str] = (),
        models_dir: AnyPath | None = None,
        device: str = "auto",
    ) -> None:
        if isinstance(overrides, str) or not all(re.match("judge[.=]", own) for own in overrides):
            raise UserError('Scorer takes a list of "judge=..." and "judge.<key>=..." overrides')
        given = [f"stack={stack}", f"models_dir={models_dir or 'null'}", *overrides]
        given += ["data=manifest", "data.path=unread"]  # which may be in any language
        setup = load_setup(expand(given, multirun=False)[0], Configs())
        self._measures = setup.measures
        for measure in self._measures:
            if not _needs_no_corpus(measure):
                raise UserError(f"judge.extra: {measure.metrics[0].name} needs a run; use evaluate")
        runtime = Runtime(setup.runtime.models_dir, str(device))
        judges = dict.fromkeys(measure.judge for measure in self._measures)
        weights = dict.fromkeys(own for judge in judges for own in judge.weights)
        keep_freed_memory()
        with as_guest():
            self.device = runtime.device
            fetch_weights(weights, runtime.models_dir)
            self._judges = {judge: judge.load(runtime) for judge in judges}
        warn_of_unreleased(own.describe(runtime.models_dir) for own in weights)
        self._voices: dict[bytes, dict[AnyModel, Encoded]] = {}

    def score(self, audio: Audio, reference: Audio, text: str) -> dict[str, Any]:
        """Score a clip that should say `text` in the voice of `reference`.

        Returns `sim`, `wer`, `cer`, `hypothesis`, the edit counts and the extra judges' columns, as
        a row of scores.csv has.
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
                verdicts = {judge: iter(hear(clips)) for judge, hear in self._judges.items()}
            for i, voice in zip(batch, voices, strict=True):
                own = {judge: next(rest) for judge, rest in verdicts.items()}
                rows.append(self._row(own, voice, texts[i]))
        return rows

    def pool(self, scores: Iterable[Mapping[str, Any]]) -> dict[str, float]:
        """Return the tables' figures for these clips' scores: `sim`, `wer`, `cer` and the extras.

        By default WER is all word errors over all words, and so not the mean of the clips' WERs.
        """
        rows, pooled = list(scores), {}
        for metric in (metric for measure in self._measures for metric in measure.metrics):
            values = np.array([[row[column] for row in rows] for column in metric.columns], float)
            above, below = (float(terms.sum()) for terms in metric.terms(values))
            pooled[metric.name] = above / below if below else np.nan
        return pooled

    def _row(
        self, verdicts: dict[AnyModel, Any], voice: dict[AnyModel, Encoded], text: str
    ) -> dict[str, Any]:
        row, spoken = dict[str, Any](), replace(_PAIR.source, text=text)
        for measure in self._measures:
            real = [voice[measure.judge]] if isinstance(measure, Similarity) else []
            row |= measure.columns(Trial(_PAIR, spoken, verdicts[measure.judge], real, edits))
        return row

    def _voice(self, wave: Wave) -> dict[AnyModel, Encoded]:
        """A reference's embedding by each speaker judge."""
        key = hashlib.sha256(wave.tobytes()).digest()
        if key not in self._voices:
            if len(self._voices) == MAX_REMEMBERED:
                self._voices.clear()
            judges = {own.judge for own in self._measures if isinstance(own, Similarity)}
            self._voices[key] = {judge: self._judges[judge]([wave])[0] for judge in judges}
        return self._voices[key]


def _needs_no_corpus(measure: Measure) -> bool:
    """Whether a clip, its reference and its text are all that it needs."""
    if isinstance(measure, Similarity):
        return measure.real_speech(_PAIR, _PAIR.source) == [_PAIR.reference]
    return isinstance(measure, Transcript | PredictedMos)


def _as_saved(audio: Audio, name: str, may_be_silent: bool = False) -> Wave:
    """Judges hear the 16-bit audio that would be saved."""
    return audio_io.from_pcm(audio_io.quantise(audio_io.load(audio, name, may_be_silent))[0])
