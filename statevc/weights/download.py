"""Resumable, checked downloads. A file appears under its final name only when it is whole."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from statevc.io.errors import UserError, describe
from statevc.io.files import sha256, writing_in

if TYPE_CHECKING:
    from requests import Session

TIMEOUT = (15, 120)  # seconds to connect, and between two reads
CHUNK = 1 << 16
HUB = "https://huggingface.co/"
MIRROR = "STATEVC_MIRROR"
_ON_HUB = re.compile(
    rf"{HUB}(?P<space>spaces/)?(?P<repo_id>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<filename>.+)"
)
BUSY = (429, 500, 502, 503, 504)  # answers after which the request is repeated
RETRIES = 3


@dataclass(frozen=True)
class Release:
    """A published file."""

    name: str  # its path inside the folder that holds it
    origin: str
    sha256: str | None  # None where no hash is on record
    hint: str = ""  # another way out if the download fails

    @property
    def url(self) -> str:
        """Where to get it: `$STATEVC_MIRROR/<name>`, or else its origin, by `$HF_ENDPOINT`."""
        from huggingface_hub.constants import ENDPOINT

        if mirror := os.environ.get(MIRROR):
            return f"{mirror.rstrip('/')}/{self.name}"
        return self.origin.replace(HUB, f"{ENDPOINT}/")


class _Mismatch(Exception):
    """A download is whole, but not the recorded file."""


def fetch_all(wanted: Iterable[tuple[Release, Path]]) -> None:
    """Download each release that its folder lacks, and report all failures together."""
    failures, hints = [], set()
    for release, folder in dict.fromkeys(wanted):
        path = folder / release.name
        try:
            _fetch(release, path)
        except _Mismatch as error:
            failures.append(f"  {release.name}: {error}")
        except (OSError, UserError) as error:
            failures.append(
                f"  {release.name}: {_cause(error)}\n"
                f"    get it from {release.url}\n"
                f"    and save it as {path}"
            )
            hints.add(release.hint)
    if failures:
        heading = f"could not download {len(failures)} of the files that this needs:"
        raise UserError("\n".join([heading, *failures, *sorted(hints - {""})]))


def _fetch(release: Release, path: Path) -> None:
    if path.is_file():
        return
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    partial, kept = (path.with_name(f"{path.name}.{end}") for end in ("partial", "unverified"))
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.is_file():  # another process held the lock and finished
            return
        if kept.is_file():
            raise _mismatch(release, kept, path)
        with writing_in(path.parent):
            if (on_hub := _ON_HUB.fullmatch(release.origin)) and not os.environ.get(MIRROR):
                _from_hub(on_hub.groupdict(), partial)
            else:
                _complete(release.url, partial)
        with partial.open("rb") as stream:
            is_page = stream.read(100).lstrip().lower().startswith((b"<!doctype", b"<html"))
        if is_page:
            partial.unlink()
            raise UserError("the server sent a web page, perhaps to sign in, and not the file")
        if release.sha256 and sha256(partial) != release.sha256:
            raise _mismatch(release, partial.replace(kept), path)
        partial.replace(path)


def _mismatch(release: Release, kept: Path, path: Path) -> _Mismatch:
    return _Mismatch(
        f"its SHA-256 hash is {sha256(kept)[:12]}…, not the recorded {str(release.sha256)[:12]}…\n"
        f"    it came from {release.url}\n"
        f"    to download it again, delete {kept}\n"
        f"    if you trust it: {shlex.join(['mv', str(kept), str(path)])}"
    )


def _from_hub(file: dict[str, Any], partial: Path) -> None:
    """Take it from the user's Hugging Face cache, or download it with their token and proxy.

    A download goes beside `partial` and not into that cache, which is on another disk as a rule.
    """
    import huggingface_hub

    file["repo_type"] = "space" if file.pop("space") else "model"
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(**file), str):
        shutil.copyfile(cached, partial)
        return
    if huggingface_hub.constants.HF_HUB_OFFLINE:
        raise UserError("HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids the download")
    folder = partial.with_name(f".{partial.name}")
    try:
        Path(huggingface_hub.hf_hub_download(**file, local_dir=folder)).replace(partial)
    except Exception as error:  # its releases raise those of different HTTP libraries
        if getattr(error, "errno", None):
            raise
        cause = error.__cause__ or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        raise UserError(
            f"the server answered {status}" if status else describe(error)[:200]
        ) from None
    shutil.rmtree(folder)


def _size(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


def _complete(url: str, partial: Path) -> None:
    """Resume after a broken connection, for as long as each attempt gets further."""
    import requests
    from requests.adapters import HTTPAdapter, Retry

    # Without a network, fail at once.
    retry = Retry(
        RETRIES, connect=0, status_forcelist=BUSY, backoff_factor=1, raise_on_status=False
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        while True:
            before = _size(partial)
            try:
                return _receive(session, url, partial)
            except requests.RequestException:
                if _size(partial) <= before:
                    raise


def _receive(session: "Session", url: str, partial: Path) -> None:
    """Append to `partial` whatever it lacks of `url`."""
    import requests
    from tqdm import tqdm

    have = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with session.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        if have and response.status_code == requests.codes.range_not_satisfiable:
            partial.unlink()
            _receive(session, url, partial)
            return
        response.raise_for_status()
        if response.status_code != requests.codes.partial_content:
            have = 0
        length = response.headers.get("Content-Length")
        total = have + int(length) if length else None
        with (
            partial.open("ab" if have else "wb") as stream,
            tqdm(desc=partial.stem, initial=have, total=total, unit="B", unit_scale=True) as bar,
        ):
            for chunk in response.iter_content(CHUNK):
                bar.update(stream.write(chunk))
            stream.flush()
            os.fsync(stream.fileno())


def _cause(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError):
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection broke; the same command resumes the download"
    if isinstance(error, requests.RequestException):
        return f"the server can't be reached ({type(error).__name__})"
    return str(error)
