"""Bringing a test's clips to one loudness (ITU-R BS.1770)."""

from collections.abc import Sequence

import numpy as np
import pyloudnorm

from statevc.io.audio import RATE, Wave

TARGET_LUFS = -26.0
QUIETEST_LUFS = -36.0  # one clip's stray peak may lower the whole test only this far


def loudness(wave: Wave) -> float:
    """In LUFS; minus infinity for silence."""
    padded = np.pad(wave.astype(np.float64), (0, max(RATE // 2 - len(wave), 0)))
    return float(pyloudnorm.Meter(RATE).integrated_loudness(padded))


def gains(waves: Sequence[Wave]) -> list[float]:
    """Return a factor for each clip: the target, or as far below as it takes for none to clip."""
    levels = [loudness(wave) for wave in waves]
    ceilings = [
        level - 20 * float(np.log10(np.abs(wave).max()))
        for wave, level in zip(waves, levels, strict=True)
        if np.isfinite(level)
    ]
    target = max(min([TARGET_LUFS, *ceilings]), QUIETEST_LUFS)
    return [10 ** ((target - level) / 20) if np.isfinite(level) else 1.0 for level in levels]
