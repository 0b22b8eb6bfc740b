"""The LSTM speaker encoders of FreeVC (GE2E; Wan et al., ICASSP 2018) and of FreeVC-S."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torchaudio.transforms import MelScale

from statevc.compute.parallel import one_thread_each
from statevc.io.audio import RATE, Wave
from statevc.weights.checkpoint import expecting, fill, read_checkpoint, under

WINDOWS_AT_ONCE = 256


def trim(wave: Wave) -> Wave:
    """Cut both ends down to the frames within 20 dB of the loudest, as FreeVC does a reference."""
    frame, hop = 2048, 512
    power = np.pad(wave.astype(np.float64), frame // 2) ** 2
    frames = np.lib.stride_tricks.sliding_window_view(power, frame)[::hop].mean(1)
    loud = np.flatnonzero(frames > frames.max() / 100)
    return wave[loud[0] * hop : (loud[-1] + 1) * hop] if len(loud) else wave


class _Encoder(nn.Module, ABC):
    def __init__(self, bands: int, fft: int, hop: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(bands, 256, num_layers=3, batch_first=True)
        self.linear = nn.Linear(256, 256)
        self.fft, self.hop, self.bands = fft, hop, bands

    def _load(self, tensors: Mapping[str, Tensor], device: torch.device) -> None:
        fill(self, tensors)
        self.mel = MelScale(
            self.bands, RATE, n_stft=self.fft // 2 + 1, norm="slaney", mel_scale="slaney"
        )
        self.to(device)
        self.window = torch.hann_window(self.fft, device=device)

    @abstractmethod
    def _embed(self, wave: Wave) -> NDArray[np.float32]: ...

    def embed(self, waves: Sequence[Wave]) -> list[NDArray[np.float32]]:
        return one_thread_each(torch.inference_mode()(self._embed), waves, len, self.window.is_cuda)

    def _power(self, padded: Wave) -> Tensor:
        """Return the power spectrogram [bins, frames]; the caller has padded the audio."""
        audio = self.window.new_tensor(padded)
        spectrum = torch.stft(
            audio, self.fft, self.hop, window=self.window, center=False, return_complex=True
        )
        return torch.view_as_real(spectrum).square().sum(-1)

    def _mean_embedding(self, mel: Tensor, starts: list[int], length: int) -> Tensor:
        """Average the unit embeddings of windows of mel [bands, frames]."""
        windows = torch.stack([mel.T[start : start + length] for start in starts])
        hidden = torch.cat([self.lstm(part)[1][0][-1] for part in windows.split(WINDOWS_AT_ONCE)])
        return nn.functional.normalize(self.linear(hidden).relu()).mean(0)


class Ge2eEncoder(_Encoder):
    """A 40-band power mel spectrogram, in windows of 1.6 s; the result has length 1."""

    LENGTH, STEP = 160, 77  # frames
    MIN_COVERAGE = 0.75  # of the last window, by audio

    def __init__(self, path: Path, device: torch.device) -> None:
        super().__init__(bands=40, fft=400, hop=160)
        with expecting(path, "GE2E"):
            self._load(read_checkpoint(path)["model_state"], device)

    def _embed(self, wave: Wave) -> NDArray[np.float32]:
        stop = len(wave) // self.hop - self.LENGTH + self.STEP + 2
        starts = list(range(0, max(1, stop), self.STEP))
        if len(starts) > 1 and len(wave) / self.hop - starts[-1] < self.MIN_COVERAGE * self.LENGTH:
            starts.pop()
        missing = max((starts[-1] + self.LENGTH) * self.hop - len(wave), 0)
        mel = self.mel(self._power(np.pad(wave, (self.fft // 2, self.fft // 2 + missing))))
        embedding = self._mean_embedding(mel, starts, self.LENGTH)
        return nn.functional.normalize(embedding, dim=0).cpu().numpy()


class JointEncoder(_Encoder):
    """An 80-band log mel spectrogram, in windows of 2.56 s; the result is not normalised."""

    LENGTH, STEP = 128, 64  # frames

    def __init__(self, path: Path, device: torch.device) -> None:
        super().__init__(bands=80, fft=1280, hop=320)
        with expecting(path, "FreeVC-S"):
            self._load(under("enc_spk.", read_checkpoint(path)["model"]), device)

    def _embed(self, wave: Wave) -> NDArray[np.float32]:
        power = self._power(np.pad(wave, (self.fft - self.hop) // 2, mode="reflect"))
        mel = self.mel((power + 1e-6).sqrt()).clamp_min(1e-5).log()
        last = max(mel.shape[1] - self.LENGTH, 0)
        starts = [*range(0, last, self.STEP), last]
        return self._mean_embedding(mel, starts, self.LENGTH).cpu().numpy()
