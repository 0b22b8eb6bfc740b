"""Starting a user's program so that neither it nor its children outlive ours."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import psutil

from statevc.io.errors import UserError

# Its input ends when our process does, however that comes about. It then ends the program's group.
_WATCHDOG = "import os, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), 9)"


class Child:
    def __init__(
        self, command: Sequence[str], folder: str, log: Path, pass_fds: Sequence[int] = ()
    ) -> None:
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONSAFEPATH"}
        environment["PYTHONUNBUFFERED"] = "1"
        if torch := sys.modules.get("torch"):  # a launcher's workers share the cores
            environment.setdefault("OMP_NUM_THREADS", str(torch.get_num_threads()))
        if os.sep in command[0]:  # as activating that environment would
            own = Path(folder, command[0]).parent
            environment["PATH"] = os.pathsep.join([str(own), environment.get("PATH", "")])
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            try:
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=folder,
                    env=environment,
                    pass_fds=pass_fds,
                    start_new_session=True,
                )
            except OSError as error:
                raise UserError(f"{command[0]}: can't be started ({error.strerror})") from None
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(self.process.pid)],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def stop(self, grace: float = 0) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        self._watchdog.communicate()
        self.process.wait()

    def ending(self) -> str:
        """How it ended, in words."""
        status = self.process.returncode
        return (
            f"crashed ({signal.strsignal(-status)})"
            if status < 0
            else f"ended with status {status}"
        )


def is_watchdog(process: psutil.Process) -> bool:
    return _WATCHDOG in process.cmdline()


def last_line(log: Path) -> str:
    with log.open("rb") as stream:
        stream.seek(max(log.stat().st_size - 300, 0))
        return stream.read().decode(errors="replace").strip().rpartition("\n")[2]
