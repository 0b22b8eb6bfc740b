import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from helpers import ROOT, VOICES, rows, save_clip
from hypothesis import given
from hypothesis import strategies as st

from statevc.io.errors import UserError
from statevc_bench.corpora.ids import unique_ids
from statevc_bench.corpora.lists import Manifest, SeedTts
from statevc_bench.corpora.speakers import Speakers

ONE = "pairs.limit=1"


def own(target):
    return "method=python", f"method._target_={target}"


def test_a_feature_method_gets_the_sweeps_and_equals_its_shipped_twin(bench):
    done = bench(
        ONE,
        *own(f"{ROOT}/examples/mean_shift.py:MeanShift"),
        "sweep.lambda=0.5",
        "+sweep.spread=[0,1]",
    )
    assert list(done.summary) == ["MeanShift_lambda=0.5_spread=0", "MeanShift_lambda=0.5_spread=1"]
    sims = [float(row["sim"]) for row in done.scores]
    twin = float(bench(ONE, "sweep.lambda=0.5", "method.k_max=1").scores[0]["sim"])
    assert sims[0] == pytest.approx(twin, abs=1e-4)
    assert sims[1] != pytest.approx(twin, abs=1e-4)


def test_a_waveform_method_from_a_config_is_resampled(bench, tmp_path):
    (tmp_path / "up.py").write_text(
        "import soxr\nclass Up:\n    def __init__(self, rate): self.rate = rate\n"
        "    def convert_audio(self, s, r): return soxr.resample(s, 16000, self.rate), self.rate\n"
    )
    (tmp_path / "method").mkdir()
    (tmp_path / "method/up.yaml").write_text(
        f"_target_: {tmp_path}/up.py:Up\nname: up\nrate: 24000\n"
    )
    done, source = bench(ONE, "--config-dir", tmp_path, "method=up"), bench(ONE, "method=source")
    assert float(done.summary["up"]["sim"]) == pytest.approx(
        float(source.scores[0]["sim"]), abs=0.003
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def __call__(self, s, r): return s[1:]", "the source's shape is"),
        ("def __call__(self, s, r): return s.zero_() / 0", "non-finite features"),
        ("def __call__(self, s, r): return {}['key']", "bad.py, line 2: KeyError"),
        ("def convert_audio(self, s, r): return s", "should return (samples, rate)"),
        ("def convert_audio(self, s, r): return s, 16", "has the rate 16"),
        ("def convert_audio(self, s, r): return s[None].repeat(3, 0), 16000", "mono"),
        ("def convert_audio(self, s, r): return s * float('nan'), 16000", "non-finite samples"),
        ("def convert_audio(self, s, r): return s * 32768, 16000", "full scale"),
        ("def convert_audio(self, s, r): return s[:9], 16000", "0.001 s"),
    ],
)
def test_a_wrong_output_is_reported_with_its_pair(bench, tmp_path, body, cause):
    (tmp_path / "bad.py").write_text(f"class Bad:\n    {body}\n")
    done = bench(ONE, *own(tmp_path / "bad.py:Bad"))
    assert done.status == 1
    assert cause in done.scores[0]["error"]
    assert done.scores[0]["source"] in done.err


@pytest.mark.parametrize(
    ("target", "extra", "cause"),
    [
        ("none.py:A", [], "none.py: no such file"),
        ("mean_shift.py", [], "add the class's name"),
        ("mean_shift.py:Meanshift", [], "Did you mean MeanShift"),
        ("mean_shift.py:MeanShift", ["+method.sprad=1"], "Did you mean spread"),
        ("mean_shift.py:MatchLevel", ["sweep.lambda=0.5"], "doesn't apply"),
    ],
)
def test_a_mistyped_class_or_setting_stops_the_run(bench, loads, target, extra, cause):
    done = bench(*own(ROOT / "examples" / target), *extra)
    assert (done.status, cause in done.err, loads) == (1, True, set())


def test_a_folder_in_any_format_and_never_silently_incomplete(bench, tmp_path):
    exported = bench("experiment=pairs", f"models_dir={tmp_path / 'no-models'}")
    manifest, folder = rows(exported.folder / "manifest.tsv"), exported.folder / "converted"
    overrides = ["method=folder", f"method.path={folder}", "method.name=mine"]
    folder.mkdir()
    assert "holds none of the 6 pairs" in bench(*overrides).err
    outputs = [Path(row["output"]) for row in manifest]
    high = soxr.resample(soundfile.read(manifest[0]["source"])[0], 16_000, 44_100)
    soundfile.write(outputs[0].with_suffix(".FLAC"), np.stack([high, high], axis=1), 44_100)
    outputs[0].with_suffix(".json").write_text("{}")
    soundfile.write(outputs[1], np.zeros(16_000), 16_000)  # silence is a bad result, and is scored
    outputs[2].write_text("not audio")
    done = bench(*overrides)
    assert (done.status, done.summary["mine"]["pairs"], done.summary["mine"]["failed"]) == (
        1,
        "2",
        "4",
    )
    assert all(path.name in done.err for path in outputs[2:])
    assert "mine (4 failed)" in (done.folder / "results.md").read_text()
    source = bench("method=source").scores[0]
    assert float(done.scores[0]["sim"]) == pytest.approx(float(source["sim"]), abs=0.003)
    assert float(done.scores[1]["wer"]) > 90


def test_a_manifest_keeps_text_and_ids_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("é 1/007.wav", "b/007.wav", "b/NA.wav"):
        save_clip(Path(name), "john")
    Path("m.csv").write_text(
        "Pairs\r\nSource;Reference;Text;Source speaker\r\n"
        "e\u0301 1/007.wav;b/NA.wav;=1,5 null;01\r\n;;\r\nb/007.wav;b/NA.wav\r\n",
        "utf-8-sig",
    )
    first, second = Manifest(Path("m.csv")).pairs(0, tmp_path)
    assert (first.name, first.source.text, first.source.speaker) == (
        "é 1-007_to_NA",
        "=1,5 null",
        "01",
    )
    assert (second.name, second.source.text) == ("b-007_to_NA", None)
    Path("m.csv").write_text(
        "source,reference\nno.wav,b/NA.wav\nb/007.wav,b/NA.wav\nb/007.wav,./b/NA.wav\n"
    )
    with pytest.raises(
        UserError, match=r"line 2: .*no.wav: no such file\n.*line 4: the same pair as line 3"
    ):
        Manifest(Path("m.csv")).pairs(0, tmp_path)


def test_seed_tts_converts_the_fifth_field_to_the_thirds_voice(tmp_path):
    save_clip(tmp_path / "prompt-wavs/p.wav", "john")
    save_clip(tmp_path / "wavs/s.wav", "cori")
    (tmp_path / "meta.lst").write_text(
        'u|Prompt.|prompt-wavs/p.wav|"Well," she said.|wavs/s.wav\n\n'
    )
    (pair,) = SeedTts(tmp_path / "meta.lst").pairs(0, tmp_path)
    assert (pair.name, pair.source.text) == ("s_to_p", '"Well," she said.')
    (tmp_path / "meta.lst").write_text("u|Prompt.|prompt-wavs/p.wav|Text\n")
    with pytest.raises(UserError, match="line 1: 4 fields"):
        SeedTts(tmp_path / "meta.lst").pairs(0, tmp_path)


@pytest.mark.parametrize("start", [".", "wav48_silence_trimmed"])
def test_vctk(tmp_path, start):
    for speaker, voice in zip(("p225", "p226"), VOICES, strict=False):
        (tmp_path / "txt" / speaker).mkdir(parents=True)
        for i in range(3):
            clip = save_clip(
                tmp_path / f"wav48_silence_trimmed/{speaker}/{speaker}_00{i}_mic1.flac", voice
            )
            shutil.copy(clip, str(clip).replace("mic1", "mic2"))
            (tmp_path / f"txt/{speaker}/{speaker}_00{i}.txt").write_text(f"Text {i}.\n")
    (tmp_path / "speaker-info.txt").write_text(
        "ID  AGE  GENDER  ACCENTS\np225  23  F  English\n226  22  M  English\n"
    )
    pairs = Speakers(tmp_path / start).pairs(0, tmp_path)
    assert len(pairs) == 4
    assert all(
        p.source.id.endswith("mic1") and p.source.text == f"Text {p.source.id[7]}." for p in pairs
    )
    assert {(p.source.speaker, p.source.sex) for p in pairs} == {("p225", "F"), ("p226", "M")}


@given(
    st.sets(
        st.lists(
            st.sampled_from(["a", "A", "a-a", "a.wav", "a.flac", "a-1"]), min_size=1, max_size=3
        ).map(lambda p: Path("/", *p))
    )
)
def test_ids_are_unique_whatever_the_case(paths):
    ids = unique_ids(paths)
    assert len({id.casefold() for id in ids.values()}) == len(paths)
