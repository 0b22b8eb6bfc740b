"""This project's arms: the pipeline from an empty store, and the `convert` command."""

import dataclasses
import itertools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from scripts.speed.sample import Sample
from statevc import cli
from statevc.compute.runtime import Runtime
from statevc.compute.stopwatch import Stopwatch, stage
from statevc.io import audio
from statevc.io.audio import Wave
from statevc.io.settings import settings
from statevc_bench.config.compose import Configs, expand
from statevc_bench.config.setup import load_setup
from statevc_bench.judges.whisper import Whisper
from statevc_bench.run.runner import Runner


@settings
class WhisperOnSpeech(Whisper):
    """For each clip that it is given, it transcribes one of the sample's speech instead."""

    speech: tuple[str, ...] = ()

    def load(self, runtime: Runtime) -> Callable[[Sequence[Wave]], list[str]]:
        transcribe = Whisper.load(self, runtime)
        read = {name: audio.read(Path(name)) for name in set(self.speech)}
        speech = itertools.cycle([read[name] for name in self.speech])
        return lambda waves: transcribe([next(speech) for _ in waves])


def pipeline(
    sample: Sample, stack: str, precision: str, indices: range, name: str
) -> dict[str, Any]:
    overrides = [f"stack={stack}", f"precision={precision}", f"device={sample.device}"]
    overrides += ["data=manifest", f"data.path={sample.manifest(name, indices)}"]
    overrides += [f"models_dir={sample.models_dir}", "judge.language=en"]
    with Stopwatch() as watch, tempfile.TemporaryDirectory() as empty:
        overrides += [f"cache_dir={empty}"]
        config = load_setup(expand(overrides, multirun=False)[0], Configs())
        if stack == "paper":
            judge = WhisperOnSpeech(speech=tuple(str(sample.speech[i]) for i in indices))
            config.measures[1] = dataclasses.replace(config.measures[1], judge=judge)
        with Runner(config) as runner:
            results, _ = runner.run(0, sample.work / name, watch)
    assert (results.scores["error"] == "").all()
    seconds = results.record["seconds"]
    del seconds["total"]
    return {"pairs": len(indices), "start_up": seconds.pop("load"), "seconds": seconds}


def convert_command(sample: Sample) -> dict[str, Any]:
    manifest = sample.manifest("convert", range(len(sample.pairs)))
    flags = ["--models-dir", str(sample.models_dir), "--device", sample.device]
    with Stopwatch() as watch, stage("convert"):
        cli.main(["convert", "--manifest", str(manifest), "--overwrite", *flags])
    seconds = {"convert": watch.seconds["convert"]}
    return {"pairs": len(sample.pairs), "start_up": watch.seconds["load"], "seconds": seconds}
