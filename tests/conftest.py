import contextlib
import http.server
import io
import itertools
import os
import shutil
import sys
import threading
from pathlib import Path
from unittest import mock
from weakref import WeakValueDictionary

import hypothesis
import numpy as np
import pytest
import torch
from fabricate import add_audio, add_ratings, fabricate
from helpers import ROOT, VOICES, Finished, call, save_clip

from scripts import simulated_gpu
from scripts.standins import write_standins
from statevc.weights.locate import fetch_weights, home
from statevc_bench.cli import main
from statevc_bench.judges import whisper_decoding
from statevc_bench.judges.wav2vec2 import WAV2VEC2
from statevc_bench.judges.whisper import Whisper
from statevc_bench.judges.whisper_network import Encoder
from statevc_bench.listening import cli as listening
from statevc_bench.report import cli as reporting
from statevc_bench.store.segments import Store

USERS_ENVIRONMENT = dict(os.environ)
hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--simulate-gpu", action="store_true", help="if there is no real one")


def pytest_configure(config):
    if config.getoption("--simulate-gpu") and not torch.cuda.is_available():
        simulated_gpu.install()


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU; `make test` simulates one")


@pytest.fixture(scope="session")
def shared():
    if folder := os.environ.get("STATEVC_SHARED"):
        return Path(folder).resolve()
    reason = "STATEVC_SHARED doesn't name the folder of reference vectors and speech"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


@pytest.fixture(scope="session", params=["short", "typical", "long_source"])
def vectors(request):
    """A pair of features, and what the methods' released code makes of it."""
    if request.param == "short":
        return dict(np.load(ROOT / "tests/data/short.npz"))
    return dict(np.load(request.getfixturevalue("shared") / f"vectors/methods/{request.param}.npz"))


@pytest.fixture(scope="session")
def models():
    return downloaded(*Whisper().weights)


@pytest.fixture(scope="session")
def more_models(models):
    return downloaded(WAV2VEC2)


def downloaded(*weights):
    """The user's own models folder, so that the recognisers download only once."""
    with mock.patch.dict(os.environ, USERS_ENVIRONMENT, clear=True):  # without `mirror`
        fetch_weights(weights, home() / "models")
    return home() / "models"


@pytest.fixture(scope="session")
def standins(shared, models, tmp_path_factory):
    """Random weights in the released formats, and the real Whisper."""
    if ready := os.environ.get("STATEVC_STANDINS"):  # by the GPU kit, or by .ci/run
        yield Path(ready)
        return
    folder = tmp_path_factory.mktemp("standins")
    write_standins(shared, folder)
    (folder / "whisper-base").symlink_to(models / "whisper-base")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def _without_speechbrains_redirects():
    """They raise ImportError as soon as Hypothesis looks through the loaded modules."""
    for name, module in list(sys.modules.items()):
        if type(module).__name__ == "DeprecatedModuleRedirect":
            del sys.modules[name]


class Mirror(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        """As much of the Hub's answer as its client needs."""
        self.server.tokens.append(self.headers.get("Authorization"))
        body = self.server.files.get(self.path[1:])
        self.send_response(404 if body is None else 200)
        for header in (
            ("ETag", "1"),
            ("X-Repo-Commit", "0" * 40),
            ("Content-Length", len(body or "")),
        ):
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers.get("Range")))
        if server.refusals:
            self.send_error(server.refusals.pop())
            return
        if (body := server.files.get(self.path[1:])) is None:
            self.send_error(404)
            return
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
        if start >= len(body):
            self.send_error(416)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        self.wfile.write(body[start : server.cut_at][: server.at_most])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    """Every download inside a test goes to this server on loopback, which starts empty."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.files, server.requests, server.ranges, server.cut_at = {}, [], True, None
    server.refusals, server.at_most, server.tokens = [], None, []
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    monkeypatch.setenv("STATEVC_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="session")
def store_dir(tmp_path_factory):
    """One store for all tests and processes, so the demo corpus is encoded and judged once."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"
    Store(folder).folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture
def short_transcripts(monkeypatch):
    """Stand-ins make noise, on which Whisper goes on and on."""
    monkeypatch.setattr(whisper_decoding, "MAX_TOKENS", 3)


@pytest.fixture
def shallow_whisper(short_transcripts, monkeypatch):
    """One block and three tokens, for a test that reads no transcript and has its own store."""
    build = Encoder.__init__

    def shallow(self, *arguments):
        build(self, *arguments)
        del self.blocks[1:]

    monkeypatch.setattr(Encoder, "__init__", shallow)
    # Judges share a network until it is collected, and no later test may get this one.
    monkeypatch.setattr("statevc_bench.judges.whisper._loaded", WeakValueDictionary())


@pytest.fixture
def bench(models, store_dir, tmp_path, capsys):
    """Run the benchmark: by default the embedded stack on the demo corpus."""
    numbers = itertools.count()

    def run(*overrides):
        given = dict(str(o).split("=", 1) for o in overrides if "=" in str(o))
        defaults = {
            "stack": "embedded",
            "data": "demo",
            "models_dir": models,
            "cache_dir": store_dir,
            "output_dir": tmp_path / f"run{next(numbers)}",
        }
        filled = [f"{key}={value}" for key, value in defaults.items() if key not in given]
        finished = call(main, [*filled, *overrides], capsys)
        finished.folder = Path(given.get("output_dir", defaults["output_dir"]))
        return finished

    return run


@pytest.fixture
def listen(capsys):
    return lambda *arguments: call(listening.main, arguments, capsys)


@pytest.fixture
def report(capsys):
    return lambda *arguments: call(reporting.main, arguments, capsys)


@pytest.fixture(scope="session")
def full_report(tmp_path_factory):
    """The paper's whole experiment on 7,800 pairs, with made-up scores, audio and ratings."""
    changed = {"mklvc": {"wer": 8.02, "cer": 2.9}, "kdot": {"sim": 0.965}, "knnvc": {"wer": 41}}
    folder = fabricate(tmp_path_factory.mktemp("full") / "run", "experiment=all", figures=changed)
    add_ratings(add_audio(folder), {"knnvc": (2, 3), "mklvc": (3, 3), "statevc": (3.1, 3)})
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        reporting.main([str(folder)])
    return Finished(0, printed.getvalue(), "", folder)


@pytest.fixture
def voices(tmp_path):
    """Overrides for a corpus in `tmp_path/corpus`: 2 speakers, and 2 pairs of short clips."""
    for voice, number in itertools.product(VOICES[:2], range(2)):
        save_clip(tmp_path / f"corpus/{voice}/{voice}{number}.wav", voice, number, seconds=0.6)
    return "data=speakers", f"data.path={tmp_path / 'corpus'}"


@pytest.fixture
def small_librispeech(tmp_path):
    """Overrides for 2 pairs of short clips, and a split to fit on."""
    for split, numbers in (("test-clean", (0, 1)), ("dev-clean", (2,))):
        for voice in VOICES[:2]:
            chapter = tmp_path / "corpus" / split / voice / "1"
            for number in numbers:
                save_clip(chapter / f"{voice}-{number}.flac", voice, number, seconds=2)
            (chapter / "1.trans.txt").write_text(
                "".join(f"{voice}-{n} SOME WORDS\n" for n in numbers)
            )
    return "data=librispeech", f"data.root={tmp_path / 'corpus'}"


@pytest.fixture
def loads(monkeypatch):
    """The names of the models that runs in this test have loaded."""
    from statevc_bench.run.workspace import Workspace

    names, load = set(), Workspace.load

    def spy(self, model):
        names.add(type(model).__name__)
        return load(self, model)

    monkeypatch.setattr(Workspace, "load", spy)
    return names


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    expect.set_options(timeout=60_000)  # only a failing test waits this long
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=path, args=flags)
