import dataclasses
import hashlib
import os
import subprocess
from contextlib import nullcontext

import pytest

from statevc.io.errors import UserError
from statevc.weights.download import Release, fetch_all

BODY = bytes(range(256)) * 4000
RELEASE = Release("folder/a.pt", "unused", hashlib.sha256(BODY).hexdigest())


def test_downloads_once(mirror, tmp_path, capsys):
    mirror.files[RELEASE.name] = BODY
    for _ in range(2):
        fetch_all([(RELEASE, tmp_path)])
    assert (tmp_path / RELEASE.name).read_bytes() == BODY
    assert len(mirror.requests) == 1
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_leaves_no_final_file_and_resumes(mirror, tmp_path, ranges):
    mirror.files[RELEASE.name], mirror.cut_at, mirror.ranges = BODY, 1 << 19, ranges
    with pytest.raises(UserError, match="resumes"):
        fetch_all([(RELEASE, tmp_path)])
    assert not (tmp_path / RELEASE.name).exists()
    mirror.cut_at = None
    fetch_all([(RELEASE, tmp_path)])
    assert mirror.requests[-1][1] == f"bytes={1 << 19}-"
    assert (tmp_path / RELEASE.name).read_bytes() == BODY


def test_an_overlong_partial_file_starts_again(mirror, tmp_path):
    mirror.files[RELEASE.name] = BODY
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/a.pt.partial").write_bytes(BODY + b"more")
    fetch_all([(RELEASE, tmp_path)])
    assert (tmp_path / RELEASE.name).read_bytes() == BODY


def test_a_wrong_hash_never_gets_the_final_name(mirror, tmp_path):
    mirror.files[RELEASE.name] = BODY[::-1]
    with pytest.raises(UserError, match=f"not the recorded {RELEASE.sha256[:12]}") as raised:
        fetch_all([(RELEASE, tmp_path)])
    assert not (tmp_path / RELEASE.name).exists()
    subprocess.run(str(raised.value).split("if you trust it: ")[1], shell=True, check=True)
    assert (tmp_path / RELEASE.name).read_bytes() == BODY[::-1]


def test_a_busy_server_and_a_connection_that_keeps_breaking_are_outlasted(mirror, tmp_path):
    mirror.files[RELEASE.name], mirror.refusals, mirror.at_most = BODY, [429], 1 << 18
    fetch_all([(RELEASE, tmp_path)])
    assert (tmp_path / RELEASE.name).read_bytes() == BODY
    assert len(mirror.requests) == 5


@pytest.mark.parametrize("offline", [False, True])
def test_the_hubs_endpoint_and_offline_mode_hold(mirror, tmp_path, monkeypatch, offline):
    """The library reads HF_ENDPOINT and HF_HUB_OFFLINE into these when it is imported."""
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", os.environ["STATEVC_MIRROR"])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", offline)
    monkeypatch.delenv("STATEVC_MIRROR")
    release = dataclasses.replace(RELEASE, origin="https://huggingface.co/a/b/resolve/main/a.pt")
    assert release.url.startswith("http://127.0.0.1:")
    mirror.files["a/b/resolve/main/a.pt"] = BODY
    with pytest.raises(UserError, match="HF_HUB_OFFLINE") if offline else nullcontext():
        fetch_all([(release, tmp_path)])
    assert (len(mirror.requests), (tmp_path / RELEASE.name).exists()) == (not offline, not offline)
