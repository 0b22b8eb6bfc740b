import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from helpers import call, save_clip

from statevc.cli import main
from statevc.io import audio

PAIR = ("--source", "a.wav", "--reference", "b.wav")


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_clip(tmp_path / "a.wav", "john")
    save_clip(tmp_path / "b.wav", "cori")
    return lambda *flags: call(main, ["convert", "--stack", "embedded", *flags], capsys)


def test_one_pair_gives_audio_and_the_authors_diagnostics(convert):
    high = soxr.resample(soundfile.read("a.wav")[0], 16_000, 44_100)
    soundfile.write("a.wav", np.stack([high, high], axis=1), 44_100)
    done = convert(
        *PAIR, "--output", "new/c.wav", "--operator", "block", "--k-max", "2", "--device", "cuda"
    )
    info, report = soundfile.info("new/c.wav"), json.loads(Path("new/c.json").read_text())
    assert (done.status, info.samplerate, info.channels, info.frames) == (0, 16_000, 1, 24_000)
    assert json.loads(done.out) == report
    assert list(report) == ["source", "reference", "output", "config", "statevc", "made_from"]
    assert report["config"] == {
        **{"cluster_dim": 24, "k_max": 2, "n_min": 20, "m_min": 20.0, "smooth_window": 5},
        **{"strength": 1.0, "operator": "block", "routing": "soft", "block_size": 2, "eps": 1e-4},
        **{"gmm_seed": 0, "gmm_n_init": 3, "gmm_max_iter": 100, "gmm_reg_covar": 1e-4},
        "gmm_init_params": "kmeans",
    }
    assert sum(report["statevc"]["hard_support"]) == 2 * 151
    assert sum(report["statevc"]["posterior_mass_source"]) == pytest.approx(151)


def test_a_manifest_encodes_each_file_once_and_skips_what_exists(convert, monkeypatch):
    read, real = [], audio.read
    monkeypatch.setattr(audio, "read", lambda path, _: read.append(path.name) or real(path))
    Path("m.tsv").write_text(
        "output\tsource\treference\n1.wav\ta.wav\tb.wav\n2.flac\tb.wav\t./a.wav\n"
    )
    assert (
        convert("--manifest", "m.tsv").out
        == "[1/2] a.wav -> b.wav -> 1.wav\n[2/2] b.wav -> ./a.wav -> 2.flac\n"
    )
    assert read == ["a.wav", "b.wav"]
    assert Path("2.json").exists()
    Path("1.wav").write_text("mine")
    assert (
        convert("--manifest", "m.tsv").out
        == "[1/2] skip existing: 1.wav\n[2/2] skip existing: 2.flac\n"
    )
    assert Path("1.wav").read_text() == "mine"
    convert("--manifest", "m.tsv", "--overwrite")
    assert soundfile.info("1.wav").frames == 24_000


@pytest.mark.parametrize(
    "flags",
    [
        (*PAIR, "--output", "a.wav"),
        (*PAIR, "--output", "x/../b.wav"),
        (*PAIR, "--output", "soft.wav"),
        (*PAIR, "--output", "hard.wav"),
        (*PAIR, "--output", "c.wav", "--diagnostics", "a.wav"),
        ("--manifest", "chain.tsv", "--overwrite"),
        ("--manifest", "m.json"),
    ],
)
def test_never_overwrites_an_input(convert, tmp_path, flags):
    Path("soft.wav").symlink_to("a.wav")
    Path("hard.wav").hardlink_to("b.wav")
    Path("chain.tsv").write_text("source,reference,output\na.wav,a.wav,b.wav\nb.wav,a.wav,c.wav\n")
    Path("m.json").write_text("source,reference,output\na.wav,b.wav,m.wav\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = convert(*flags)
    assert (done.status, "never overwritten" in done.err) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_every_bad_row_is_named_before_any_work(convert):
    Path("text.wav").write_text("not audio")
    lines = [
        "a.wav,b.wav,1.wav",
        "no.wav,b.wav,2.wav",
        "a.wav,text.wav,3.wav",
        "b.wav,a.wav,1.wav",
        "a.wav,b.wav,4",
    ]
    Path("m.csv").write_text("\n".join(["source,reference,output", *lines]))
    done = convert("--manifest", "m.csv")
    for cause in (
        "3: no.wav: no such",
        "4: text.wav: not readable",
        "5: 1.wav: would be written twice",
        "6: 4: name",
    ):
        assert f"m.csv, line {cause}" in done.err
    assert (done.status, Path("1.wav").exists()) == (1, False)


@pytest.mark.parametrize("stack", ["embedded", "paper"])
def test_the_shortest_and_the_faintest_clips_convert(convert, request, stack):
    soundfile.write("short.wav", soundfile.read("a.wav")[0][8000:11_200], 16_000)
    soundfile.write(
        "faint.wav", np.random.default_rng(0).normal(0, 10**-4.5, 16_000), 16_000, "FLOAT"
    )
    Path("m.csv").write_text(
        "source,reference,output\nshort.wav,faint.wav,1.wav\nfaint.wav,short.wav,2.wav\n"
    )
    flags = ["--models-dir", request.getfixturevalue("standins")] if stack == "paper" else []
    done = convert("--manifest", "m.csv", "--stack", stack, "--operator", "block", *flags)
    assert done.status == 0
    assert soundfile.info("2.wav").duration == pytest.approx(1, abs=0.03)
    assert ("not the released weights" in done.err) == (stack == "paper")
    assert ("unreleased_weights" in Path("1.json").read_text()) == (stack == "paper")


def test_missing_weights_name_the_way_out(convert):
    done = convert(*PAIR, "--output", "c.wav", "--stack", "paper", "--models-dir", "models")
    assert done.status == 1
    assert all(
        text in done.err
        for text in ("models/WavLM-Large.pt", "/prematch_g_02500000.pt", "--stack embedded")
    )


def test_a_bad_value_is_named_by_its_flag(convert):
    done = convert(*PAIR, "--output", "c.wav", "--smooth-window", "4")
    assert (done.status, done.err) == (1, "error: --smooth-window=4: should be odd\n")


def test_a_manifest_row_is_done_again_when_its_settings_or_recordings_change(convert):
    Path("m.csv").write_text("source,reference,output\na.wav,b.wav,1.wav\n")
    outputs = []
    for flags in ([], [], ["--operator", "block"]):
        convert("--manifest", "m.csv", *flags)
        outputs.append(Path("1.wav").read_bytes())
    save_clip(Path("b.wav"), "ljspeech")
    convert("--manifest", "m.csv", "--operator", "block")
    assert outputs[0] == outputs[1] != outputs[2] != Path("1.wav").read_bytes()
    Path("1.wav").write_text("edited")
    assert "was edited" in convert("--manifest", "m.csv").err
    assert Path("1.wav").read_text() == "edited"


def test_the_users_own_json_is_not_taken_for_diagnostics(convert):
    Path("take.json").write_text('{"mood": "calm"}')
    done = convert(*PAIR, "--output", "take.wav")
    assert (done.status, "take.json" in done.err, Path("take.wav").exists()) == (1, True, False)
    assert Path("take.json").read_text() == '{"mood": "calm"}'
