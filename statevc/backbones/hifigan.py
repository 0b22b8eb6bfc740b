"""The HiFi-GAN generator (Kong, Kim and Bae, 2020) in the size that kNN-VC and FreeVC released.

Signals are [B, C, 1, T] in channels-last layout, in which oneDNN and cuDNN convolve fastest.
In bfloat16 only the convolutions of the residual stacks, 95% of the work, take 16 bits, and the
sums along the signal's path stay in fp32. float16 has 3 more bits, and so takes the sums too, which
spares a GPU much of its memory traffic.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, conv_transpose2d, leaky_relu, linear

from statevc.compute.batching import pieces
from statevc.compute.fourier import LEAST_SIZE, FourierConvolution
from statevc.compute.layers import DTYPES, has_onednn
from statevc.compute.padding import padded
from statevc.compute.parallel import run_batches, side_by_side
from statevc.compute.runtime import Runtime
from statevc.compute.stopwatch import stage
from statevc.io.audio import Wave

log = logging.getLogger("statevc")

UPSAMPLING = (10, 8, 2, 2)
HOP = 320  # their product
BRANCHES = 3  # residual stacks side by side after each upsampling
DILATIONS = (1, 3, 5)
SLOPE = 0.1
# Long clips go in pieces, which is exact because each is read with the whole receptive field.
PIECE_FRAMES = 800
CONTEXT_FRAMES = 16
STACK_CONTEXT = 60  # samples that the widest residual stack sees on each side
CPU_TILE = 1 << 19  # values of a signal that pass through the stacks together, and stay in cache
GPU_BATCH_FRAMES = 8000
# Reduced precision is used only if it stays this close to fp32 on the first clips.
MIN_SNR_DB = 40.0
CHECKED_CLIPS, CHECKED_FRAMES = 3, 100


class _Conv:
    """A 1-D convolution from a checkpoint, with its weight norm folded in."""

    def __init__(self, tensors: Mapping[str, Tensor], name: str, device: torch.device) -> None:
        if f"{name}.weight_v" in tensors:
            v = tensors[f"{name}.weight_v"]
            weight = tensors[f"{name}.weight_g"] * v / v.norm(dim=(1, 2), keepdim=True)
        else:
            weight = tensors[f"{name}.weight"]
        weight = weight.unsqueeze(2).to(device, memory_format=torch.channels_last, copy=True)
        bias = tensors.get(f"{name}.bias")
        self.operands = {
            weight.dtype: (weight, None if bias is None else bias.to(device, copy=True))
        }
        self.width = weight.shape[-1]
        self._fourier: dict[torch.dtype, FourierConvolution] = {}

    def prepare(self, dtype: torch.dtype) -> "_Conv":
        """Take signals of this type through Fourier transforms, where that is quicker."""
        weight, bias = self.operands[torch.float32]
        if has_onednn(weight) and len(weight) * self.width >= LEAST_SIZE:
            self._fourier[dtype] = FourierConvolution(weight[:, :, 0], bias, dtype)
        return self

    def _operands(self, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
        if dtype not in self.operands:
            weight, bias = self.operands[torch.float32]
            self.operands[dtype] = weight.to(dtype), None if bias is None else bias.to(dtype)
        return self.operands[dtype]

    def __call__(self, x: Tensor, mask: Tensor | None, dilation: int = 1) -> Tensor:
        if x.dtype in self._fourier and len(x) == 1:  # a CPU takes one clip at a time
            return self._fourier[x.dtype](x[0, :, 0].T, dilation)[None, None].permute(0, 3, 1, 2)
        padding = (0, dilation * (self.width - 1) // 2)
        return conv2d(_masked(x, mask), *self._operands(x.dtype), 1, padding, (1, dilation))

    def upsample(self, x: Tensor, mask: Tensor | None, rate: int) -> Tensor:
        padding = (0, (self.width - rate) // 2)
        return conv_transpose2d(_masked(x, mask), *self._operands(x.dtype), (1, rate), padding)


def _masked(x: Tensor, mask: Tensor | None) -> Tensor:
    """Zero a batch's padding in place, so that each clip meets the zeros that it would meet alone.

    `mask` covers only the end of the signal, from where the shortest clip stops.
    """
    if mask is not None:
        x[..., -mask.shape[-1] :].masked_fill_(mask, 0)
    return x


@dataclass(frozen=True)
class _Piece:
    frames: Tensor  # [T, C]
    speaker: Tensor | None


def snr_db(exact: Tensor, approximate: Tensor) -> float:
    return float(10 * (exact.square().sum() / (exact - approximate).square().sum()).log10())


class HifiGan:
    """Features [T, C] to 320 T samples."""

    def __init__(self, tensors: Mapping[str, Tensor], runtime: Runtime) -> None:
        self.device = runtime.device
        self.dtype = DTYPES[runtime.vocoder_arithmetic]  # of the residual stacks
        self._ran_in = runtime.ran_in
        self._unchecked = CHECKED_CLIPS

        def conv(name: str) -> _Conv:
            return _Conv(tensors, name, self.device)

        def residual(name: str) -> _Conv:
            return conv(f"resblocks.{name}").prepare(self.dtype)

        # kNN-VC projects the features first; FreeVC adds a projected speaker embedding instead.
        name = "cond" if "cond.weight" in tensors else "lin_pre"
        self.projection = (
            tensors[f"{name}.weight"].flatten(1).to(self.device, copy=True),
            tensors[f"{name}.bias"].to(self.device, copy=True),
        )
        self.first, self.last = conv("conv_pre"), conv("conv_post")
        self.upsamplers = [conv(f"ups.{level}") for level in range(len(UPSAMPLING))]
        self.stacks = [
            [
                (residual(f"{i}.convs1.{j}"), residual(f"{i}.convs2.{j}"))
                for j in range(len(DILATIONS))
            ]
            for i in range(len(UPSAMPLING) * BRANCHES)
        ]
        self.batch_frames = GPU_BATCH_FRAMES if self.device.type == "cuda" else 0

    @torch.inference_mode()
    def vocode(self, clips: Sequence[Tensor], speakers: Sequence[Tensor] = ()) -> list[Wave]:
        """Return each clip's audio. FreeVC's generator takes a speaker embedding with each."""
        whole = [_Piece(clip, speakers[i] if speakers else None) for i, clip in enumerate(clips)]
        self._check_precision(whole)
        waves = self._whole(whole, self.dtype)
        self._ran_in[:] = [name for name, dtype in DTYPES.items() if dtype == self.dtype] * len(
            waves
        )
        for i, clip in enumerate(whole if self.dtype == torch.float16 else ()):
            if not np.isfinite(waves[i]).all():  # it overflowed, though the checked clips didn't
                (waves[i],), self._ran_in[i] = self._whole([clip], torch.float32), "fp32"
        return waves

    def _whole(self, clips: list[_Piece], dtype: torch.dtype) -> list[Wave]:
        cuts = [pieces(len(clip.frames), PIECE_FRAMES, CONTEXT_FRAMES) for clip in clips]
        parts = [
            _Piece(clip.frames[read], clip.speaker)
            for clip, cut in zip(clips, cuts, strict=True)
            for read, _ in cut
        ]
        waves = iter(self._run(parts, dtype))
        return [
            torch.cat([next(waves)[keep.start * HOP : keep.stop * HOP] for _, keep in cut]).numpy()
            for cut in cuts
        ]

    def _check_precision(self, clips: list[_Piece]) -> None:
        """Compare the middle of the first clips with fp32, and fall back to it if one is off."""
        if self.dtype == torch.float32 or not self._unchecked:
            return
        excerpts = []
        for clip in clips[: self._unchecked]:
            start = max(len(clip.frames) - CHECKED_FRAMES, 0) // 2
            excerpts.append(_Piece(clip.frames[start : start + CHECKED_FRAMES], clip.speaker))
        self._unchecked -= len(excerpts)
        with stage("load"):
            results = zip(
                self._run(excerpts, torch.float32), self._run(excerpts, self.dtype), strict=True
            )
        for exact, reduced in results:
            if not (snr := snr_db(exact, reduced)) >= MIN_SNR_DB:
                log.info("the vocoder runs in fp32: in %s its SNR is %.0f dB", self.dtype, snr)
                self.dtype = torch.float32
                return

    def _run(self, parts: list[_Piece], dtype: torch.dtype) -> list[Tensor]:
        return run_batches(
            lambda batch: self._forward(batch, dtype),
            parts,
            lambda part: len(part.frames),
            self.batch_frames,
        )

    def _forward(self, batch: list[_Piece], dtype: torch.dtype) -> Tensor:
        speakers = [piece.speaker for piece in batch if piece.speaker is not None]
        x, mask = padded([piece.frames for piece in batch], self.device)
        shortest = min(len(piece.frames) for piece in batch)
        mask = None if mask is None else ~mask[:, None, None, shortest:]
        if not speakers:
            x = linear(x, *self.projection)
        x = self.first(x.unsqueeze(1).permute(0, 3, 1, 2), mask)
        if speakers:
            x += linear(torch.stack(speakers), *self.projection)[:, :, None, None]
        if dtype == torch.float16:
            x = x.half()
        for level, rate in enumerate(UPSAMPLING):
            x = self.upsamplers[level].upsample(leaky_relu(x, SLOPE, inplace=True), mask, rate)
            mask = None if mask is None else mask.repeat_interleave(rate, dim=-1)
            x = self._residuals(x, mask, level, dtype)
        return self.last(leaky_relu(x, 0.01, inplace=True).float(), mask).tanh_().flatten(1).cpu()

    def _residuals(self, x: Tensor, mask: Tensor | None, level: int, dtype: torch.dtype) -> Tensor:
        """The mean of the residual stacks after one upsampling."""
        stacks = self.stacks[level * BRANCHES : (level + 1) * BRANCHES]
        if self.device.type == "cuda" or mask is not None:
            return _mean_of(stacks, x, mask, dtype)
        tiles = pieces(x.shape[-1], CPU_TILE // x.shape[1], STACK_CONTEXT)
        total = torch.empty_like(x)

        def fill(tile: tuple[slice, slice]) -> None:
            read, keep = tile
            total[..., read][..., keep] = _mean_of(stacks, x[..., read], None, dtype)[..., keep]

        side_by_side(fill, tiles, lambda _: 1)  # on the cores that other clips leave free
        return total


def _mean_of(
    stacks: list[list[tuple[_Conv, _Conv]]], x: Tensor, mask: Tensor | None, dtype: torch.dtype
) -> Tensor:
    start, outputs = leaky_relu(x.to(dtype), SLOPE), []  # which all stacks share
    for stack in stacks:
        y = x
        for (dilated, plain), dilation in zip(stack, DILATIONS, strict=True):
            hidden = dilated(start if y is x else leaky_relu(y.to(dtype), SLOPE), mask, dilation)
            change = plain(leaky_relu(hidden, SLOPE, inplace=True), mask)
            y = y + change if y is x else y.add_(change)
        outputs.append(y)
    mean = outputs[0]
    for count, y in enumerate(outputs[1:], 2):
        mean.lerp_(y, 1 / count)
    return mean
