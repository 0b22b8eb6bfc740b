"""A user's class, command or judge runs in a process of its own, and is never scored stale."""

import subprocess
import sys
import textwrap
import traceback
import venv
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile
import soxr
import torch
from helpers import VOICES, rows, save_clip
from hypothesis import given
from hypothesis import strategies as st

from statevc_bench.run.own_code import agree, trace
from statevc_bench.store.segments import Store

GAIN = """
from pathlib import Path
class Gain:
    def __init__(self):
        self.gain = float(Path(f"ckpt/g_{2_500_000:08d}").read_text())
    def convert_audio(self, source, reference):
        with open("calls", "a") as calls:
            calls.write("x")
        if len(source) == 12_800 and Path("fail").exists():
            raise MemoryError("too long")
        return source * self.gain, 16_000
"""


@pytest.fixture
def run(bench, tmp_path, monkeypatch):
    """Runs from `tmp_path`, on 6 pairs whose sources last 0.6, 0.7 and 0.8 s."""
    monkeypatch.chdir(tmp_path)
    for i, voice in enumerate(VOICES):
        save_clip(tmp_path / f"{voice}.wav", voice, seconds=(6 + i) / 10)
    lines = [f"{a}.wav,{b}.wav,some words" for a in VOICES for b in VOICES if a != b]
    Path("m.csv").write_text("\n".join(["source,reference,text", *lines]))
    return lambda *overrides: bench("data=manifest", "data.path=m.csv", *overrides)


def write(**files):
    for name, text in files.items():
        path = Path(name.replace("__", "/").replace("/init", "/__init__") + ".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))


def own(target):
    return "method=python", f"method._target_={target}"


def train(gain):
    Path("ckpt").mkdir(exist_ok=True)
    Path("ckpt/g_02500000").write_text(str(gain))


def calls():
    count = len(Path("calls").read_text()) if Path("calls").exists() else 0
    Path("calls").unlink(missing_ok=True)
    return count


def audio(done):
    return [row["audio"] for row in done.scores]


def log(done):
    folder = Path(done.err.split("your own code are in ")[1].splitlines()[0])
    return "".join(path.read_text() for path in folder.iterdir())


def test_a_retrained_model_gets_new_scores_and_a_revision_allows_reuse(run):
    write(gain=GAIN + "import helper", helper="A = 1")
    train(0.5)
    first = run(*own("gain.py:Gain"))
    train(0.25)
    calls()
    second = run(*own("gain.py:Gain"))
    assert (calls(), "method.revision" in second.err) == (6, True)
    assert not set(audio(first)) & set(audio(second))

    def conversions(*overrides):
        assert run(*own("gain.py:Gain"), *overrides).status == 0
        return calls()

    assert [conversions("method.revision=1") for _ in range(2)] == [6, 0]
    assert conversions("method.revision=1", "judge.extra=f0") == 0  # it reads the kept audio
    write(helper="A = 2")
    assert [conversions(f"method.revision={n}") for n in (1, 1, 2)] == [6, 0, 6]


def test_an_unfinished_run_resumes_only_if_the_model_is_the_same(run):
    write(gain=GAIN)
    train(0.5)
    Path("fail").touch()
    assert [run(*own("gain.py:Gain")).status for _ in range(2)] == [1, 1]
    assert calls() == 6 + 3 + 2  # all; then the check, and the failed pairs
    train(0.25)
    Path("fail").unlink()
    retrained = run(*own("gain.py:Gain"))
    assert (retrained.status, "no longer gives what the unfinished run" in retrained.err) == (
        0,
        True,
    )
    assert audio(retrained) == audio(run(*own("gain.py:Gain")))


@given(st.integers(0, 99), st.integers(1, 5000), st.floats(-1e3, 1e3))
def test_traces_agree_within_rounding_and_no_further(tmp_path_factory, seed, size, offset):
    rng, store = np.random.default_rng(seed), Store(tmp_path_factory.getbasetemp())
    values = rng.normal(offset, 1, size)
    noise = rng.normal(0, np.linalg.norm(values) / size**0.5, size)
    first, close, far = (trace(values + scale * noise, {}, store) for scale in (0, 1e-5, 1e-1))
    assert (agree(first, close), agree(first, far)) == (True, False)


def test_a_random_systems_scored_audio_is_what_listeners_hear(run, listen):
    write(
        noisy="""
        import numpy as np
        class Noisy:
            def convert_audio(self, source, reference):
                return source + np.random.default_rng().normal(0, 0.01, len(source)), 16_000
        """
    )
    done = run(*own("noisy.py:Noisy"), "audio.keep=0")
    Path("noisy.py").unlink()
    assert listen("create", done.folder, "test", "--pairs", 2).status == 0


REPOSITORY = {
    "lab__init": "",
    "lab__method": """
        import model
        from configs.base import SHIFT
        from .parts import scaled
        class Mine:
            def convert_audio(self, source, reference):
                print("converting")
                return scaled(source, model.GAIN) + SHIFT, 16_000
    """,
    "lab__parts": "def scaled(x, gain): return x * gain",
    "configs__base": "SHIFT = 0.0",
}


def test_two_checkouts_of_a_real_repository_share_a_table(run):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/method").mkdir()
    for name, gain, target in (("v1", 1, "lab/method.py:Mine"), ("v2", 0.5, "lab.method:Mine")):
        write(**{f"{name}__{file}": text for file, text in REPOSITORY.items()})
        write(**{f"{name}__model": f"GAIN = {gain}"})
        config = f"_target_: {target}\nname: {name}\nworking_dir: {name}"
        Path(f"mine/method/{name}.yaml").write_text(config)
    table = "{kind: table, caption: Both, parts: [{rows: [{method: v1}, {method: v2}]}]}"
    Path("mine/experiment/both.yaml").write_text(f"name: both\noutputs: {{both: {table}}}")
    git = ["git", "-C", "v1", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    source = audio(run("method=source", "pairs.limit=1"))
    for debug in ("false", "true"):
        done = run("--config-dir", "mine", "experiment=both", "pairs.limit=1", f"debug={debug}")
        assert [own == source[0] for own in audio(done)] == [True, False]
    first, second = done.record["own_code"]
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert (first["commit"], second["commit"]) == (head, None)
    assert first["versions"]["numpy"] == np.__version__


def test_a_class_in_an_environment_that_has_only_numpy(run):
    venv.create("env", symlinks=True)
    packages = next(Path("env").glob("lib/*/site-packages"))
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / path.name).symlink_to(path)
    write(
        bare="""
        import importlib.util
        class Bare:
            def convert_audio(self, source, reference):
                assert not any(map(importlib.util.find_spec, ("torch", "statevc", "soundfile")))
                return source, 16_000
        """
    )
    done = run(*own("bare:Bare"), "method.python=env/bin/python")
    assert audio(done) == audio(run("method=source"))
    assert set(done.record["own_code"][0]["versions"]) == {"python", "numpy"}
    assert done.record["seconds"]["vocode"] == 0 < done.record["seconds"]["convert"]


def test_a_class_may_take_its_own_rate_or_paths(run):
    time = np.arange(48_000) / 48_000
    high = soxr.resample(soundfile.read("cori.wav")[0], 16_000, 48_000)
    soundfile.write("cori.wav", high + 0.1 * np.sin(2 * np.pi * 10_000 * time[: len(high)]), 48_000)
    write(
        both="""
        import numpy as np, wave
        class Rate:
            input_rate = 24_000
            def convert_audio(self, source, reference):
                assert abs(np.fft.rfft(source)).argmax() / 0.6 == 10_000  # which 16 kHz can't hold
                return source, 24_000
        class Paths:
            takes_paths = True
            def convert_audio(self, source, reference):
                assert wave.open(source).getframerate() == 48_000
                assert wave.open(reference).getnframes() == 8000
                return source
        """
    )
    source = run("method=source", "pairs.limit=1")
    rate = run(*own("both.py:Rate"), "pairs.limit=1")
    paths = run(*own("both.py:Paths"), "pairs.limit=1", "sweep.reference_seconds=0.5")
    assert float(rate.scores[0]["sim"]) == pytest.approx(float(source.scores[0]["sim"]), abs=1e-3)
    assert audio(paths) == audio(source)


def test_a_classs_habits_reach_neither_other_pairs_nor_us(run):
    write(
        habits="""
        import os, torch
        class Clean:
            def __init__(self, strength=1.0): pass
            def __call__(self, source, reference):
                return source + reference.mean(0) - source.mean(0)
        class Habits(Clean):
            buffer = torch.zeros(1000, 23)
            def __call__(self, source, reference):
                os.chdir("/")
                torch.set_default_dtype(torch.float64)
                self.buffer[: len(source)] = super().__call__(source, reference)
                reference.zero_()
                return self.buffer[: len(source)]
        """
    )
    expected = audio(run(*own("habits.py:Clean")))
    for debug in ("false", "true"):
        done = run(*own("habits.py:Habits"), f"output_dir=out-{debug}", f"debug={debug}")
        assert (audio(done), torch.get_default_dtype()) == (expected, torch.float32)


def test_a_crash_or_a_hang_fails_its_pair_alone_and_nothing_lives_on(run):
    write(
        rough="""
        import ctypes, subprocess, time
        import inner
        class Rough:
            def convert_audio(self, source, reference):
                print("child", subprocess.Popen(["sleep", "100"]).pid)
                pair = len(source), len(reference)
                if pair == (9600, 11_200): ctypes.string_at(0)
                if pair == (11_200, 9600): time.sleep(100)
                if pair == (12_800, 9600): inner.divide()
                return source, 16_000
        """,
        inner="import statistics\ndef divide():\n    statistics.mean([])",
    )
    done = run(*own("rough.py:Rough"), "method.time_limit=2")
    assert [row["error"].partition(": mean")[0] for row in done.scores] == [
        *("Rough crashed (Segmentation fault)", ""),
        *("Rough took over 2 s (method.time_limit)", ""),
        *("inner.py, line 3: StatisticsError", ""),
    ]
    text = log(done)
    assert all(f'rough.py", line {line}' in text for line in (8, 9, 10))
    children = [int(line.split()[1]) for line in text.splitlines() if line.startswith("child")]
    assert len(children) == 6
    running = {p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"}
    assert not running & set(children)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (
            "class Bad:\n    def __init__(self): open('g.pt')\n    __call__ = 1",
            "line 2: FileNotFound",
        ),
        ("import absent", "bad.py, line 1: ModuleNotFoundError"),
        ("class Bad(:", "bad.py, line 1: SyntaxError"),
    ],
)
def test_an_error_on_import_or_in_the_constructor_comes_before_any_work(run, loads, code, cause):
    write(bad=code)
    done = run(*own("bad.py:Bad"), "cache_dir=empty")
    assert (done.status, cause in done.err, loads) == (1, True, set()), done.err


def test_debug_stops_at_the_first_error_with_its_traceback(run):
    write(bad="class Bad:\n    def convert_audio(self, s, r):\n        open('absent')")
    with pytest.raises(FileNotFoundError) as raised:
        run(*own("bad.py:Bad"), "debug=true")
    assert traceback.extract_tb(raised.tb)[-1].name == "convert_audio"


TOOL = """
import csv, os, shutil, sys
with open("starts", "a") as starts:
    starts.write("x")
for row in csv.DictReader(open(sys.argv[2]), delimiter="\\t"):
    if os.path.exists("crash") and "john" in row["source"] and "cori" in row["reference"]:
        os.abort()
    shutil.copy(row["source"], row["output"])
"""


def test_a_batch_command(run):
    write(tool=TOOL)
    name = "a b; touch $(injected).wav"
    Path("cori.wav").rename(f"cori{name}")
    Path("m.csv").write_text(Path("m.csv").read_text().replace("cori.wav", f"cori{name}"))
    command = "method=command", f"method.run={sys.executable} tool.py --list {{manifest}}"
    expected = audio(run("method=source"))
    assert (audio(run(*command)), Path("starts").read_text()) == (expected, "x")
    Path("crash").touch()
    done = run(*command)
    assert [row["audio"] or row["error"] for row in done.scores] == [
        *expected[:2],
        "the command crashed (Aborted)",
        *expected[3:],
    ]
    assert "should be a command with {manifest}" in run("method=command", "method.run=tool").err
    assert "absent: can't be started" in run("method=command", "method.run=absent {manifest}").err


def test_a_commands_finished_files_outlast_its_hang(run, monkeypatch):
    monkeypatch.setattr("statevc_bench.systems.command.SETTLED_SECONDS", 0)
    write(tool=TOOL.replace("os.abort()", "__import__('time').sleep(100)"))
    Path("crash").touch()
    command = f"method.run={sys.executable} tool.py --list {{manifest}}"
    done = run("method=command", command, "method.time_limit=1")
    assert [bool(row["error"]) for row in done.scores] == [False, False, True, False, False, False]
    assert "wrote nothing for 1 s" in done.err


def test_a_table_with_a_column_of_paths_per_system(run, bench):
    lines = [
        "Source;Reference;Text;Note;Seed-VC;Real target",
        "cori.wav;john.wav;a;b;cori.wav;john.wav",
    ]
    Path("m.csv").write_text("\n".join([*lines, "john.wav;cori.wav;a;b;;cori.wav"]))
    done = run("method=columns")
    assert {name: row["pairs"] for name, row in done.summary.items()} == {
        "Seed-VC": "1",
        "Real target": "2",
    }
    assert float(done.summary["Real target"]["sim"]) == pytest.approx(1)
    assert all(
        text in done.err for text in ("name no audio: Note", "has no Seed-VC for john_to_cori")
    )
    assert run("method=columns", "method.names=['Real target']").status == 0


def test_a_judge_of_ones_own(run):
    judge = """
        class Length:
            higher_is_better = False
            def __init__(self, unit=16_000):
                self.unit = unit * float(open("scale").read())
            def score(self, audio, source, reference, text):
                assert (len(audio), text) == (len(source), "some words")
                return (len(audio) + len(reference)) / self.unit
    """
    write(length=judge)
    for scale in (1, 2):
        Path("scale").write_text(str(scale))
        done = run("sweep.lambda=[0,1]", "judge.extra=[length.py:Length]")
        expected = np.array([1.3, 1.4, 1.3, 1.5, 1.4, 1.5] * 2) / scale
        assert [float(row["Length"]) for row in done.scores] == pytest.approx(expected)
    assert rows(done.folder / "results.csv")[0]["Length_difference"] == "0"
    assert "Length ↓" in done.out
    named = "judge.extra=[{_target_:length.py:Length,unit:1,name:%s}]"
    assert run("method=source", named % "samples").summary["source"]["samples"] == "11200"
    assert "there is a column sim" in run(named % "sim").err


def test_speed_is_a_column_and_is_ranked_only_on_one_machine(run, report):
    write(
        slow="""
        import time
        class Slow:
            def __init__(self, megabytes):
                self.weights, self.pause = b"x" * megabytes * 10**6, megabytes / 3000
            def convert_audio(self, source, reference):
                time.sleep(self.pause)
                return source, 16_000
        """
    )
    overrides = [*own("slow.py:Slow"), "+method.megabytes=0", "speed=true", "pairs.limit=2"]
    done = run(*overrides, "+sweep.megabytes=[0,600]")
    light, heavy = done.summary.values()
    assert float(heavy["rtf"]) >= 0.2 / 0.6
    assert float(heavy["memory_gb"]) - float(light["memory_gb"]) == pytest.approx(0.6, abs=0.05)
    assert f"**{float(light['memory_gb']):.2f}**" in (done.folder / "results.md").read_text()

    other = run("speed=true", "pairs.limit=2")
    record, here = other.folder / "run.json", light["hardware"]
    record.write_text(record.read_text().replace(here, "another machine"))
    report(done.folder, other.folder, "--output", "joined")
    text = Path("joined/results.md").read_text()
    assert f"| {float(light['memory_gb']):.2f}<sup>(1)</sup>" in text
    assert f"(1) {here}; (2) another machine. Different machines are not ranked" in text
