"""A user's object, ready to be called: in a worker process, or in ours."""

import contextlib
import json
import multiprocessing
import pickle
import secrets
import signal
import sys
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from statevc.compute.guest import as_guest
from statevc.compute.stopwatch import stage
from statevc.io.errors import UserError
from statevc_bench.store.keys import PACKAGES
from statevc_bench.systems import worker
from statevc_bench.systems.errors import OwnError
from statevc_bench.systems.process import Child, last_line

PAIR_SECONDS = 300  # the default `time_limit`
LOADING_SECONDS = 1800  # for the import and the constructor, which may download weights
GRACE_SECONDS = 3  # for a worker to end by itself


@dataclass(frozen=True)
class UserClass:
    """How to make the object. The fields that `==` compares are what its results stand under."""

    name: str
    target: str  # /path/to/file.py:Class, or package.module:Class
    working_dir: str
    python: str | None = None
    revision: str | None = None
    arguments: str = "{}"  # JSON
    time_limit: float = field(default=PAIR_SECONDS, compare=False)
    in_process: bool = field(default=False, compare=False)  # debug=true
    about: dict[str, Any] = field(default_factory=dict, compare=False)  # `Host.describe`'s answer


@dataclass(frozen=True)
class Live:
    """An object of the caller's. Nothing says what it depends on, so no two are ever equal."""

    name: str
    instance: Any = field(compare=False)
    token: str = field(default_factory=secrets.token_hex)

    revision = None
    in_process = True


class Session(ABC):
    """Its requests are the methods of `worker.Host`."""

    modules: dict[str, str]  # `Host.modules`, as of the latest answer

    def __init__(self, code: UserClass | Live) -> None:
        self.code, self.modules, self._ready = code, {}, False

    def describe(self) -> dict[str, Any]:
        assert isinstance(self.code, UserClass)
        self._send("load", self.code.target, loading=True)
        about: dict[str, Any] = self._send("describe", loading=True)
        return about

    def start(self) -> None:
        """Import and construct, unless that is done."""
        if not self._ready and isinstance(self.code, UserClass):
            with stage("load"):
                self._send("load", self.code.target, loading=True)
                self._send("construct", json.loads(self.code.arguments), loading=True)
        self._ready = True

    def ask(self, request: str, *arguments: Any) -> Any:
        self.start()
        return worker.unpacked(self._send(request, *map(worker.packed, arguments)))

    @abstractmethod
    def _send(self, request: str, *arguments: Any, loading: bool = False) -> Any: ...

    @abstractmethod
    def close(self) -> None:
        """Release the object. The next request makes it again."""


def open_session(code: UserClass | Live, log: Path) -> Session:
    return (
        InWorker(code, log)
        if isinstance(code, UserClass) and not code.in_process
        else InProcess(code)
    )


class InWorker(Session):
    code: UserClass

    def __init__(self, code: UserClass, log: Path) -> None:
        super().__init__(code)
        self._log = log
        self._child: Child | None = None

    def _spawn(self) -> Child:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            command = [
                self.code.python or sys.executable,
                "-B",
                worker.__file__,
                str(theirs.fileno()),
            ]
            return Child(command, self.code.working_dir, self._log, [theirs.fileno()])

    def _send(self, request: str, *arguments: Any, loading: bool = False) -> Any:
        child = self._child = self._child or self._spawn()
        limit = max(self.code.time_limit, LOADING_SECONDS) if loading else self.code.time_limit
        deadline = time.monotonic() + limit
        try:
            self._connection.send_bytes(pickle.dumps((request, arguments), protocol=4))
            while not self._connection.poll(0.1):
                if child.process.poll() is not None:  # a fork of it may keep the socket open
                    raise EOFError
                if time.monotonic() > deadline:
                    child.process.send_signal(signal.SIGUSR1)
                    self._stop(0.2)
                    raise UserError(f"{self.code.name} took over {limit:g} s (method.time_limit)")
            reply = pickle.loads(self._connection.recv_bytes())
        except (EOFError, ConnectionError):
            self._stop(1)
            said = last_line(self._log) if loading else ""
            raise UserError(f"{self.code.name} {child.ending()}" + (said and f": {said}")) from None
        self.modules = reply["modules"]
        if "error" not in reply:
            return reply["value"]
        if loading or "CUDA error" in reply["error"]:  # after which every call would fail
            self.close()
        raise UserError(reply["error"])

    def _stop(self, grace: float) -> None:
        if self._child:
            self._connection.close()
            self._child.stop(grace)
        self._child, self._ready = None, False

    def close(self) -> None:
        self._stop(GRACE_SECONDS)


class InProcess(Session):
    """For an object given to `evaluate`, and for debug=true. Errors are not caught."""

    def __init__(self, code: UserClass | Live) -> None:
        super().__init__(code)
        self._host = worker.Host(code.instance if isinstance(code, Live) else None)
        self._path, self._imported = list(sys.path), set(sys.modules)

    def _send(self, request: str, *arguments: Any, loading: bool = False) -> Any:
        folder = self.code.working_dir if isinstance(self.code, UserClass) else Path.cwd()
        with as_guest(), contextlib.chdir(folder):
            try:
                return getattr(self._host, request)(*arguments)
            except worker.Misuse as error:
                raise UserError(str(error)) from None
            except Exception as error:
                raise OwnError(error) from None

    def close(self) -> None:
        if isinstance(self.code, UserClass):  # the next class may have modules of the same names
            sys.path[:], self._host, self._ready = self._path, worker.Host(), False
            for name in sys.modules.keys() - self._imported:
                file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
                if file and worker.is_users(file) and name.partition(".")[0] not in PACKAGES:
                    del sys.modules[name]
