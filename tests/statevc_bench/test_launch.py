import contextlib
import itertools
import os
import random
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from helpers import ROOT, VOICES, rows, save_clip

from statevc_bench.corpora.recordings import Recording
from statevc_bench.run import pacing
from statevc_bench.run.clips import Clip
from statevc_bench.run.launch.shards import split
from statevc_bench.store.segments import FLUSH_SECONDS, Store, segments

# It does what a file beside it asks: end the launcher's worker, or wait to be interrupted.
METHOD = """
import os, pathlib, time
class Shift:
    def __call__(self, source, reference):
        here = pathlib.Path(__file__).parent
        if (here / "die").exists() and len(source) == 151:
            os.kill(os.getppid(), 9)
        if (here / "hang").exists():
            (here / f"{os.getpid()}.pid").touch()
            time.sleep(100)
        return source + reference.mean(0) - source.mean(0)
"""


@pytest.fixture
def study(tmp_path, models):
    """Overrides for 6 short pairs; its sources last 1, 1.5 and 2 s."""
    clips = [save_clip(tmp_path / f"{v}.wav", v, seconds=1 + i / 2) for i, v in enumerate(VOICES)]
    lines = [f"{a},{b},some words" for a in clips for b in clips if a != b]
    (tmp_path / "m.csv").write_text("\n".join(["source,reference,text", *lines]))
    (tmp_path / "shift.py").write_text(METHOD)
    return [
        "stack=embedded",
        "precision=fp32",
        "data=manifest",
        f"data.path={tmp_path / 'm.csv'}",
        f"models_dir={models}",
    ]


def own_method(folder):
    return "method=python", f"method._target_={folder}/shift.py:Shift"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def ended(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_shards_are_balanced_and_keep_a_source_together():
    chance = random.Random(0)
    sources = [Recording((Path(str(i)),), chance.randint(2, 28) * 16_000) for i in range(200)]
    jobs = [Clip(f"{i}-{j}", None, s, s) for i, s in enumerate(sources) for j in range(39)]
    shards = split(jobs, 8)
    assert sorted(job.key for shard in shards for job in shard) == sorted(job.key for job in jobs)
    assert sum(len({job.source for job in shard}) for shard in shards) == 200
    loads = [sum(job.source.samples for job in shard) for shard in shards]
    assert max(loads) < 1.03 * min(loads)
    assert split(jobs, 8) == shards


@pytest.mark.parametrize(("pace", "largest"), [(0.001, 64), (0.03, 64), (0.7, 4)])
def test_a_slow_method_gets_batches_that_keep_lost_work_under_a_minute(monkeypatch, pace, largest):
    """On a made-up clock, at `pace` seconds for each second of audio."""
    chance, now, done, spans = random.Random(0), [0.0], [], []
    monkeypatch.setattr(pacing, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    sources = [Recording((Path(str(i)),), chance.randint(2, 28) * 16_000) for i in range(20)]
    jobs = [Clip(f"{i}-{j}", None, s, s) for i, s in enumerate(sources) for j in range(39)]
    for batch in pacing.paced(jobs, 64):
        done.append(batch)
        spans.append(pace * sum(job.source.samples / 16_000 + 6 for job in batch))
        now[0] += spans[-1]
    assert [job for batch in done for job in batch] == jobs
    assert max(spans[1:]) + FLUSH_SECONDS < 60
    assert largest / 2 <= max(map(len, done)) <= largest


def test_a_crowded_machine_still_gets_a_clip_for_every_thread(monkeypatch):
    clock = itertools.count(step=1000)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    source = Recording((Path("a"),), 9 * 16_000)
    clips = [Clip(str(i), None, source, source) for i in range(13)]
    assert [len(batch) for batch in pacing.paced(clips, 32, 4)] == [4, 4, 4, 1]


def test_one_worker_two_workers_and_a_killed_run_give_the_same_scores(
    bench, study, tmp_path, monkeypatch
):
    (tmp_path / "eval.py").write_text("raise SystemExit('the user\\'s own eval.py')")
    monkeypatch.chdir(tmp_path)
    expected = bench(*study).scores
    two = bench(*study, "launcher=local", "launcher.workers=2", f"cache_dir={tmp_path / 'two'}")
    assert (two.status, two.scores) == (0, expected)
    assert two.record["seconds"]["asr"] > 0

    # A segment for every clip, so that kills land between, and in the middle of, saved work.
    eager = "from statevc_bench import cli; from statevc_bench.run import pipeline as p"
    eager += "; from statevc_bench.store import segments as s"
    eager += "; p.CPU_BATCH = 1; s.FLUSH_SECONDS = 0; cli.main()"
    command = [sys.executable, "-P", "-c", eager, *study, "cache_dir=killed", "output_dir=out"]
    chance, folder, saved = random.Random(0), Store(tmp_path / "killed").folder, 0
    for _ in range(2):
        saved += chance.randint(2, 3)
        with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
            wait_for(lambda goal=saved: len(segments(folder)) >= goal)
            time.sleep(chance.uniform(0, 0.3))
            process.kill()
    assert not (tmp_path / "out/run.json").exists()
    resumed = bench(*study, "cache_dir=killed", "output_dir=out")
    assert 0 < resumed.record["clips"]["computed"] < resumed.record["clips"]["needed"]
    assert rows(tmp_path / "out/scores.csv") == expected


def test_a_lost_worker_is_named_and_the_same_command_finishes(bench, study, tmp_path):
    (tmp_path / "die").touch()
    overrides = [*study, *own_method(tmp_path), "launcher=local", "launcher.workers=2"]
    done = bench(*overrides)
    assert (done.status, "killed or lost" in done.err) == (1, True)
    assert Path(done.err.split("its log: ")[1].splitlines()[0]).is_file()
    (tmp_path / "die").unlink()
    again = bench(*study, *own_method(tmp_path))
    assert again.status == 0
    assert 0 < again.record["clips"]["computed"] < again.record["clips"]["needed"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_submitter(study, tmp_path, how):
    (tmp_path / "hang").touch()
    arguments = [
        *study,
        *own_method(tmp_path),
        "launcher=local",
        "launcher.workers=1",
        "cache_dir=c",
        "output_dir=o",
    ]
    with subprocess.Popen(
        [sys.executable, ROOT / "run.py", *arguments],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(lambda: list(tmp_path.glob("*.pid")))
        workers = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        process.send_signal(how)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert len(workers) == 4  # submitit's controller and worker; the class's worker and watchdog
    assert wait_for(lambda: all(map(ended, workers)), seconds=20)


# Slurm's commands as far as the launcher uses them: an array of two, on this machine.
FAKE_SLURM = {
    "sbatch": """cp "$1" "$(dirname "$0")/submitted"
        env >"$(dirname "$0")/environment"
        echo garbled >"$(dirname "$1")/other.done"
        for i in 0 1; do
            export SLURM_JOB_ID=7$i SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=$i SLURM_PROCID=0
            bash "$(dirname "$0")/submitted" >/dev/null 2>&1 &  # submitit moves "$1" at once
        done
        echo Submitted batch job 7""",
    "srun": 'while [[ $1 != */python* ]]; do shift; done; exec "$@"',
    # As for a hidden partition of another cluster, where the config names one.
    "squeue": "[[ $* == *--all* && $* == *${CLUSTER_FLAG}* ]] && echo 7_0 7_1; exit 0",
}


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    for name, script in FAKE_SLURM.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


def test_an_unfinished_run_of_a_class_is_checked_and_resumed_on_slurm(
    bench, study, slurm, tmp_path
):
    failing = METHOD.replace("os.kill(os.getppid(), 9)", "raise MemoryError")
    (tmp_path / "shift.py").write_text(failing + "print('imported in', os.getenv('SLURM_JOB_ID'))")
    (tmp_path / "die").touch()
    overrides = [*study, *own_method(tmp_path), "device=cpu"]
    assert bench(*overrides).status == 1
    (tmp_path / "die").unlink()
    # The fake sbatch always starts two jobs, so each step needs two sources.
    manifest = tmp_path / "m.csv"
    extra = save_clip(tmp_path / "extra.wav", "cori", 1, seconds=1)
    manifest.write_text(f"{manifest.read_text()}\n{extra},{tmp_path / 'john.wav'},some words")
    done = bench(*overrides, "launcher=slurm", "launcher.workers=2")
    assert (done.status, "Shift resumes" in done.err) == (0, True)
    assert done.record["clips"]["computed"] == 3
    logs = Path(done.err.split("your own code are in ")[1].splitlines()[0])
    assert set((logs / "Shift.log").read_text().split()) == {"imported", "in", "70", "71"}


def test_slurm_gets_the_configs_resources(bench, study, slurm, tmp_path, monkeypatch):
    # As in an interactive job, on a cluster whose config is in an unusual place.
    for name in ("SLURM_JOB_ID", "SLURM_MEM_PER_CPU", "SLURM_CPU_BIND", "SLURM_CONF"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("CLUSTER_FLAG", "--clusters=far")
    monkeypatch.setattr("statevc_bench.run.launch.slurm.QUEUE_POLL_SECONDS", 1)
    options = ["workers=2", "partition=short", "account=lab", "minutes=7", "cpus=1", "memory_gb=3"]
    done = bench(
        *study,
        "launcher=slurm",
        *(f"launcher.{o}" for o in options),
        "+launcher.options.qos=low",
        "+launcher.options.clusters=far",
        "device=cpu",
        f"cache_dir={tmp_path / 'c'}",
    )
    assert (done.status, done.scores) == (0, bench(*study).scores)
    flags = set((tmp_path / "submitted").read_text().split())
    assert {
        "--array=0-1%2",
        "--partition=short",
        "--account=lab",
        "--time=7",
        "--gres=gpu:1",
    } < flags
    assert {"--cpus-per-task=1", "--mem=3G", "--qos=low", "--requeue"} < flags
    assert re.findall(r"^SLURM_\w+", (tmp_path / "environment").read_text(), re.M) == ["SLURM_CONF"]
    assert os.environ["SLURM_JOB_ID"] == "1"


def test_without_slurm_nothing_is_downloaded(bench, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = bench("launcher=slurm", f"models_dir={tmp_path / 'none'}")
    assert (done.status, "sbatch isn't on PATH" in done.err, mirror.requests) == (1, True, [])
