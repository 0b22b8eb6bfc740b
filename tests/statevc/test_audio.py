import contextlib

import numpy as np
import pytest
import soundfile
import soxr
from helpers import demo_clip, error

from statevc.io import audio
from statevc.io.errors import UserError


@pytest.mark.parametrize(
    ("rate", "channels", "subtype"), [(44_100, 2, "PCM_16"), (48_000, 1, "PCM_24")]
)
def test_any_rate_and_channel_count_reads_the_same(tmp_path, rate, channels, subtype):
    wave = soxr.resample(
        soxr.resample(audio.read(demo_clip("john")), 16_000, 14_000), 14_000, 16_000
    )
    high = soxr.resample(wave, 16_000, rate)
    data = np.stack([1.5 * high, 0.5 * high], axis=1) if channels == 2 else high
    soundfile.write(tmp_path / "a.WAV", data, rate, subtype)
    assert error(audio.read(tmp_path / "a.WAV"), wave) < 1e-3


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(0), "too short.*minimum is 0.2 s"),
        (np.ones(160), "too short"),
        (np.ones(960), "too short"),
        (np.zeros(48_000), "is silent"),
        (np.full(48_000, np.nan), "non-finite"),
        (np.full(48_000, 9000.0), "full scale is ±1"),
    ],
)
def test_unusable_audio_is_refused_by_name(tmp_path, samples, cause):
    soundfile.write(tmp_path / "bad.wav", samples, 16_000, "FLOAT")
    with pytest.raises(UserError, match=f"bad.wav: .*{cause}"):
        audio.read(tmp_path / "bad.wav")


def test_too_long_is_refused_from_the_header(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.ones(3601), 1)  # one sample a second
    with pytest.raises(UserError, match="limit is 3600 s"):
        audio.check(tmp_path / "long.wav")


@pytest.mark.parametrize("suffix", ["wav", "flac"])
@pytest.mark.parametrize("peak", [0.5, 1.0, 1.5])
def test_writing_clips_and_never_wraps(tmp_path, peak, suffix):
    wave = (peak * np.sin(np.arange(16_000) * np.pi / 40)).astype(np.float32)
    pcm, clipped = audio.quantise(wave)
    audio.write(tmp_path / f"a.{suffix}", pcm)
    saved = audio.read(tmp_path / f"a.{suffix}")
    assert np.array_equal(saved, audio.from_pcm(pcm))
    assert np.abs(saved - wave.clip(-1, 1)).max() <= 1 / 32768
    assert (clipped > 0) == (peak > 1)


def test_every_output_format_that_is_taken_reads_back(tmp_path):
    wave, written = audio.read(demo_clip("john"))[:16_000], set()
    for name in soundfile.available_formats():
        with contextlib.suppress(UserError):
            audio.write(tmp_path / f"a.{name}", audio.quantise(wave)[0])
            written.add(name)
    assert {"WAV", "FLAC", "OGG", "AIFF"} <= written
    for name in written:
        bound = 0.2 if name in ("OGG", "MP3") else 1e-3
        assert error(audio.read(tmp_path / f"a.{name}"), wave) < bound, name
