"""The ASR stage alone: ours and faster-whisper, each against the oracle, `whisper.decode`."""

import ctypes
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import whisper

from scripts.speed.sample import Sample
from statevc.compute.runtime import Runtime
from statevc.io.audio import Wave
from statevc_bench.judges.whisper import Whisper
from statevc_bench.judges.whisper_network import load_model

Recogniser = Callable[[Sequence[Wave]], list[str]]
CLIPS = {"cpu": 16, "cuda": 64}
OPTIONS = whisper.DecodingOptions(language="en", without_timestamps=True, fp16=False)


def _mel(wave: Wave) -> torch.Tensor:
    mel: torch.Tensor = whisper.log_mel_spectrogram(whisper.pad_or_trim(wave))
    return mel


def _faster_whisper(sample: Sample, model: Any, compute_type: str) -> Recogniser:
    """Its engine at its best: one greedy batch, on the oracle's spectrograms and banned tokens."""
    import ctranslate2
    from faster_whisper import WhisperModel

    folder = sample.work / "ctranslate2"
    if not folder.exists():
        converter = ctranslate2.converters.TransformersConverter(
            "openai/whisper-base", copy_files=["tokenizer.json"]
        )
        converter.convert(str(folder))
    threads, rules = torch.get_num_threads(), whisper.decoding.DecodingTask(model, OPTIONS)
    engine = WhisperModel(
        str(folder), model.device.type, compute_type=compute_type, cpu_threads=threads
    ).model

    def transcribe(waves: Sequence[Wave]) -> list[str]:
        results = engine.generate(
            ctranslate2.StorageView.from_array(np.stack([_mel(wave) for wave in waves])),
            [list(rules.initial_tokens)] * len(waves),
            beam_size=1,
            suppress_tokens=list(rules._get_suppress_tokens()),
        )
        return [rules.tokenizer.decode(result.sequences_ids[0]).strip() for result in results]

    return transcribe


def _has_cublas_12() -> bool:
    try:
        return bool(ctypes.CDLL("libcublas.so.12"))
    except OSError:
        return False


def recognisers(sample: Sample) -> list[tuple[str, float, str]]:
    """For each: seconds a clip, and on how many clips it gives the oracle's text."""
    runtime = Runtime(sample.models_dir, sample.device)
    waves = sample.heard(sample.spread(CLIPS[runtime.device.type]))
    model = load_model(Whisper().weights[0].path(sample.models_dir), runtime.device)
    reduced = "float16" if runtime.device.type == "cuda" else "int8"
    arms: dict[str, Callable[[], Recogniser]] = {
        "whisper.decode (the oracle)": lambda: (
            lambda clips: [
                whisper.decode(model, _mel(c).to(model.device), OPTIONS).text for c in clips
            ]
        ),
        "ours, fast": lambda: Whisper().load(replace(runtime, precision="fast")),
        "ours, fp32": lambda: Whisper().load(replace(runtime, precision="fp32")),
        "faster-whisper, float32": lambda: _faster_whisper(sample, model, "float32"),
        f"faster-whisper, {reduced}": lambda: _faster_whisper(sample, model, reduced),
    }
    if runtime.device.type == "cuda" and not _has_cublas_12():
        print("faster-whisper is left out: on a GPU it needs CUDA 12's cuBLAS on LD_LIBRARY_PATH")
        arms = {name: arm for name, arm in arms.items() if not name.startswith("faster")}
    rows, oracle = [], list[str]()
    for name, load in arms.items():
        transcribe = load()
        transcribe(waves[:1])  # warm up
        start = time.perf_counter()
        texts = transcribe(waves)
        seconds, oracle = time.perf_counter() - start, oracle or texts
        same = sum(a == b for a, b in zip(texts, oracle, strict=True))
        rows.append((name, seconds / len(waves), f"{same} of {len(waves)}"))
    return rows
