"""A wide 1-D convolution on a CPU, as products between short discrete Fourier transforms.

The signal is cut into overlapping blocks (overlap-save). In a block's spectrum the convolution is
one product of channels for each frequency, and a complex product takes three real ones. So a kernel
of 11 costs 47 / 22 products for each output in place of 11.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from statevc.compute.layers import Dense

BLOCK = 32  # samples; from 16 to 48 the speed is the same
# Channels times width from which this beats a direct convolution. Under it the transforms cost more
# than they save.
LEAST_SIZE = 448


def _transforms(width: int) -> tuple[Tensor, Tensor, Tensor]:
    """S, K and R such that R ((K kernel) * (S block)) is a block's outputs."""
    places = torch.arange(BLOCK, dtype=torch.float64)
    signal, kernel, back = [], [], []
    for frequency in range(BLOCK // 2 + 1):
        angles = 2 * torch.pi * frequency * places / BLOCK
        cos, sin = angles.cos(), angles.sin()
        if frequency in (0, BLOCK // 2):  # these two are real
            terms = [(cos, cos, cos)]
        else:
            terms = [
                (cos - sin, cos, 2 * (cos - sin)),
                (cos, sin - cos, -2 * sin),
                (sin, sin + cos, 2 * cos),
            ]
        for of_signal, of_kernel, of_output in terms:
            signal.append(of_signal)
            kernel.append(of_kernel[:width])
            back.append(of_output[: BLOCK - width + 1] / BLOCK)
    return torch.stack(signal), torch.stack(kernel), torch.stack(back, dim=1)


@dataclass(frozen=True)
class _Blocks:
    """Where a signal's samples go in its blocks, which lie as [place in the block, block]."""

    inputs: Tensor  # the sample at each place
    padding: Tensor  # the places that lie outside the signal
    outputs: Tensor  # the place of each output sample


@lru_cache(maxsize=256)
def _blocks(length: int, width: int, dilation: int) -> _Blocks:
    """A dilated convolution is a plain one on each of `dilation` interleaved signals."""
    hop = BLOCK - width + 1
    starts = torch.arange(0, length, hop * dilation)[:, None] + torch.arange(dilation)
    samples = torch.arange(BLOCK)[:, None] * dilation + starts.flatten()
    read = samples.flatten() - dilation * (width // 2)
    inside = read.clamp(0, length - 1)
    return _Blocks(
        inside, (inside != read).nonzero()[:, 0], samples[:hop].flatten().argsort()[:length]
    )


class FourierConvolution:
    """[T, C] to [T, C'] by `weight` [C', C, odd width], with zeros beyond both ends."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self._width = weight.shape[-1]
        forward, of_kernel, back = _transforms(self._width)
        self._forward, self._back = forward.to(dtype), back.to(dtype)
        spectrum = torch.einsum("fk,oik->fio", of_kernel.float(), weight).to(dtype).contiguous()
        # torch gives a batch of products to oneDNN only in 16 bits.
        self._spectrum = [Dense(own.T) for own in spectrum] if dtype == torch.float32 else spectrum
        self._offset = 0 if bias is None else BLOCK * bias  # a constant is all in frequency 0

    def __call__(self, x: Tensor, dilation: int) -> Tensor:
        places = _blocks(len(x), self._width, dilation)
        blocks = x.index_select(0, places.inputs).index_fill_(0, places.padding, 0)
        spectra = self._forward @ blocks.view(BLOCK, -1)
        spectra = self._filter(spectra.view(len(spectra), -1, x.shape[1]))
        spectra[0] += self._offset
        y = self._back @ spectra.flatten(1)
        return y.view(-1, spectra.shape[-1]).index_select(0, places.outputs)

    def _filter(self, spectra: Tensor) -> Tensor:
        if isinstance(self._spectrum, Tensor):
            return torch.bmm(spectra, self._spectrum)
        return torch.stack([dense(own) for dense, own in zip(self._spectrum, spectra, strict=True)])
