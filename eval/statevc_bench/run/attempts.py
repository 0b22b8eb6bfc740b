"""Whether the stored results of a user's code still count. We never guess what it depends on.

They stand under an attempt: a random token in their keys. Starting over is taking a new one. An
attempt goes on only on the user's word, or after its code gave the same outputs again, so all
results under one token come from one model.
"""

import logging
import secrets
from collections.abc import Callable, Iterable
from pathlib import Path

from statevc.io.files import sha256
from statevc_bench.run.own_code import Trace, agree
from statevc_bench.run.plan import Cell, Plan
from statevc_bench.run.workspace import Workspace
from statevc_bench.store import keys
from statevc_bench.systems.own import OwnCode

log = logging.getLogger("statevc")
CHECKED_PAIRS = 3
Redo = Callable[[OwnCode, list[Cell]], Plan]  # does these cells, and returns their plan


def _key(code: OwnCode) -> str:
    return keys.key("attempt", keys.settings(code))


def settle(
    workspace: Workspace, codes: Iterable[OwnCode], plan: Callable[[], Plan], redo: Redo | None
) -> None:
    """Choose each code's attempt. Without `redo`, an unfinished one is taken to go on."""
    store = workspace.store
    earlier = {code: None if code.in_process else store.get(_key(code)) for code in codes}
    for code, attempt in earlier.items():
        workspace.begin(code, attempt["token"] if attempt else secrets.token_hex(16))
    before = plan() if any(earlier.values()) else None
    stored = {code: before.traces(code) for code in earlier} if before else {}
    for code, attempt in earlier.items():
        if attempt:
            traces = stored[code]
            workspace.begin(code, secrets.token_hex(16))
            cause = _against(workspace, code, traces, attempt["finished"], redo)
            if cause:
                log.info("%s starts over: %s", code.name, cause)
            elif traces or code.revision:
                workspace.begin(code, attempt["token"])
        mark(workspace, code, finished=False)


def mark(workspace: Workspace, code: OwnCode, finished: bool) -> None:
    if not code.in_process:
        workspace.store.put(_key(code), {"token": workspace.attempts[code], "finished": finished})
        workspace.store.flush()


def _against(
    workspace: Workspace,
    code: OwnCode,
    traces: dict[Cell, Trace],
    finished: bool,
    redo: Redo | None,
) -> str:
    """Why the stored results can't be used; empty if they can."""
    if not traces:
        return ""
    if finished and not code.revision:
        return (
            "its model may have changed since the finished run. To reuse results, give it a "
            "revision (method.revision=1), and change that whenever the model changes"
        )
    imported = (workspace.store.get(key) for key in {own["modules"] for own in traces.values()})
    for file, digest in sorted({item for modules in imported for item in modules.items()}):
        if not Path(file).is_file() or sha256(Path(file)) != digest:
            return f"{file} has changed"
    if code.revision or not redo:
        return ""
    cells = list(traces)[:: max(len(traces) // CHECKED_PAIRS, 1)][:CHECKED_PAIRS]
    again = {cell.id: own for cell, own in redo(code, cells).traces(code).items()}
    for cell in cells:
        if cell.id not in again or not agree(traces[cell], again[cell.id]):
            return f"it no longer gives what the unfinished run stored for {cell.pair.name}"
    log.info("%s resumes: it gives the stored results again on %d pairs", code.name, len(cells))
    return ""
