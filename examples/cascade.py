"""Recognise and resynthesise: Whisper writes the words down, and a Piper voice says them.

It runs in an environment of its own; docs/your-system.md has the commands. It ignores the
reference, so it shows the WER of clean synthetic speech and the SIM of an unrelated voice.
"""

from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice
from transformers import pipeline

Samples = NDArray[np.float32]


class Cascade:
    def __init__(
        self,
        recogniser: str = "openai/whisper-tiny",  # not the judge, which would repeat its own errors
        voice: str = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    ) -> None:
        self.recognise = pipeline("automatic-speech-recognition", recogniser, chunk_length_s=30)
        hf_hub_download("rhasspy/piper-voices", f"{voice}.json")  # Piper finds it beside the voice
        self.voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", voice))

    def convert_audio(self, source: Samples, reference: Samples) -> tuple[Samples, int]:
        heard: Any = self.recognise(source, generate_kwargs={"language": "english"})
        sentences = [chunk.audio_float_array for chunk in self.voice.synthesize(heard["text"])]
        return np.concatenate(sentences), self.voice.config.sample_rate
