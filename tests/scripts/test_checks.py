"""A check that can't fail is worth nothing, so each is shown a degraded run."""

import numpy as np
import pandas as pd
import pytest

from scripts.check_precision import check, lowest_snr
from scripts.check_smoke import faults
from statevc.io import audio

EXACT = pd.DataFrame(
    {"sim": 0.95, "word_errors": 2.0, "words": 23.0, "loops": 0}, index=range(1000)
)
SOME = EXACT.index < 60


@pytest.mark.parametrize(
    ("fast", "snr", "failing"),
    [
        (EXACT.assign(sim=0.9501, word_errors=2 + SOME * (-1) ** EXACT.index), 47, []),
        (EXACT.assign(word_errors=2 + SOME), 47, ["WER"]),
        (EXACT.assign(word_errors=2 + SOME * 100, loops=SOME * 1), 47, ["Loops"]),
        (EXACT.assign(sim=0.949), 47, ["Mean SIM"]),
        (EXACT.assign(sim=0.95 + SOME * 0.006), 47, ["SIM of 95% of pairs"]),
        (EXACT, 38, ["Lowest SNR"]),
    ],
)
def test_each_bound_of_the_precision_check_can_fail(fast, snr, failing):
    assert [f.name for f in check(EXACT, fast, snr, speech=True) if not f.passed] == failing


def test_word_errors_on_noise_or_few_pairs_never_pass():
    assert check(EXACT, EXACT, 47, speech=False)[0].passed is None
    assert check(EXACT[:999], EXACT[:999], 47, speech=True)[0].passed is None


def test_snr_is_the_worst_clips(tmp_path):
    wave = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)
    for run, gains in (("exact", (1, 1)), ("fast", (1, 1.1))):
        for i, gain in enumerate(gains):
            audio.write(tmp_path / run / f"audio/x/{i}.wav", audio.quantise(wave * gain)[0])
    assert lowest_snr(tmp_path / "exact", tmp_path / "fast") == pytest.approx(20, abs=0.01)


@pytest.mark.parametrize(
    ("row", "count"), [("10,0.7,6,2", 0), ("10,0.57,6,2", 1), ("9,0.7,60,", 3)]
)
def test_the_smoke_check(tmp_path, row, count):
    (tmp_path / "summary.csv").write_text(
        f"system,stack,pairs,sim,wer,cer\nstatevc,embedded,{row}\n"
    )
    assert len(faults(tmp_path)) == count
