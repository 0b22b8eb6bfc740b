"""Clips of different lengths as one tensor, for a GPU."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def padded(clips: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor | None]:
    """Stack clips [T, ...] with zeros after the shorter ones; also a mask [B, T], if any are."""
    batch = nn.utils.rnn.pad_sequence(list(clips), batch_first=True).to(device)
    lengths = [len(clip) for clip in clips]
    if len(set(lengths)) == 1:
        return batch, None
    return batch, (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).to(device)
