import contextlib
import io
import types

import av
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
        assert error(soundfile.read(tmp_path / f"a.{name}")[0], wave) < bound, name


def encode(wave, container, codec, piped=False):
    """As FFmpeg writes a file, or a pipe, in which it can't go back to give the length."""
    content, rate = io.BytesIO(), 48_000 if codec == "libopus" else 16_000
    target = types.SimpleNamespace(write=content.write) if piped else content
    options = {"movflags": "frag_keyframe+empty_moov"} if piped else {}
    with av.open(target, "w", container, options=options) as file:
        stream = file.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(soxr.resample(wave, 16_000, rate)[None], "flt", "mono")
        frame.rate = rate
        file.mux(stream.encode(frame) + stream.encode())
    return content.getvalue()


KINDS = [
    *(("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame"), ("ogg", "libopus")),
    *(
        ("webm", "libopus"),
        ("mp4", "aac"),
        ("caf", "pcm_s16le"),
    ),
    ("au", "pcm_s16be"),
]


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("kind", [*KINDS, ("adts", "aac")], ids=str)
def test_what_phones_browsers_and_pipes_write_is_read_whole(tmp_path, kind, piped):
    wave, path = audio.read(demo_clip("john")), tmp_path / "misnamed.wav"
    path.write_bytes(encode(wave, *kind, piped))
    found = audio.read(path)
    assert [len(found) / 16_000, audio.seconds(path)] == pytest.approx(
        [len(wave) / 16_000] * 2, abs=0.15
    )
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(wave), rel=0.1)


@pytest.mark.parametrize("kind", [*KINDS, ("aiff", "pcm_s16be"), ("w64", "pcm_s16le")], ids=str)
def test_a_file_that_is_cut_short_is_refused(tmp_path, kind):
    content = encode(audio.read(demo_clip("john")), *kind)
    (tmp_path / "cut").write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(UserError, match=r"cut: (is .*cut short|not readable)"):
        audio.read(tmp_path / "cut")


def test_a_header_that_covers_only_a_part_is_refused(tmp_path):
    content = bytearray(encode(audio.read(demo_clip("john")), "wav", "pcm_s16le"))
    at = content.index(b"data") + 4
    content[at : at + 4] = (32_000).to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(UserError, match="covers only"):
        audio.read(tmp_path / "a.wav")


def test_the_limit_holds_where_no_header_gives_a_length(tmp_path, monkeypatch):
    (tmp_path / "a.mp3").write_bytes(encode(audio.read(demo_clip("john")), *KINDS[2], piped=True))
    monkeypatch.setattr(audio, "MAX_SECONDS", 2)
    assert 2 < audio.seconds(tmp_path / "a.mp3") < 2.1  # it stopped counting
    with pytest.raises(UserError, match="too long"):
        audio.read(tmp_path / "a.mp3")


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", audio.read(demo_clip("john")), 16_000)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(UserError, match="not readable"):
        audio.read(tmp_path / "list.wav")


def test_librispeech_is_read_bit_for_bit(shared):
    files = sorted((shared / "data/LibriSpeech").rglob("*.flac"))
    assert len(files) > 500
    for path in files:
        expected = soundfile.read(path, dtype="float32")[0]
        assert np.array_equal(audio.read(path), expected)
        assert audio.seconds(path) == len(expected) / 16_000
