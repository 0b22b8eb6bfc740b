import dataclasses
import hashlib
import os
import subprocess

import huggingface_hub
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


def test_a_file_with_another_hash_is_not_downloaded_again(mirror, tmp_path):
    mirror.files[RELEASE.name] = BODY[::-1]
    for _ in range(2):
        with pytest.raises(UserError, match=r"delete .*a\.pt\.unverified"):
            fetch_all([(RELEASE, tmp_path)])
    assert len(mirror.requests) == 1


def test_a_sign_in_page_never_passes_for_a_file_without_a_hash(mirror, tmp_path):
    mirror.files[RELEASE.name] = b"\n<!DOCTYPE html><title>Sign in</title>"
    with pytest.raises(UserError, match="sent a web page"):
        fetch_all([(dataclasses.replace(RELEASE, sha256=None), tmp_path)])
    assert not list(tmp_path.glob("folder/a.pt*"))


def test_hub_files_come_with_the_users_token_cache_and_offline_mode(mirror, tmp_path, monkeypatch):
    """The library reads HF_ENDPOINT and the like into these constants when it is imported."""
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", os.environ["STATEVC_MIRROR"])
    template = os.environ["STATEVC_MIRROR"] + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
    assert huggingface_hub.hf_hub_url("a/b", "c").startswith("http://127.0.0.1:")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.delenv("STATEVC_MIRROR")
    address = f"spaces/a/b/resolve/{'0' * 40}/weights/a.pt"
    release = dataclasses.replace(RELEASE, origin=f"https://huggingface.co/{address}")
    with pytest.raises(UserError, match="the server answered 404"):
        fetch_all([(release, tmp_path / "1")])
    mirror.files[address] = BODY
    fetch_all([(release, tmp_path / "1")])
    assert (tmp_path / "1" / RELEASE.name).read_bytes() == BODY
    assert (set(mirror.tokens), list(tmp_path.glob("hub/**/*.pt"))) == ({"Bearer hf_made_up"}, [])

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE"):
        fetch_all([(release, tmp_path / "2")])
    cached = tmp_path / f"hub/spaces--a--b/snapshots/{'0' * 40}/weights/a.pt"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(BODY)
    fetch_all([(release, tmp_path / "2")])
    assert (tmp_path / "2" / RELEASE.name).read_bytes() == BODY
