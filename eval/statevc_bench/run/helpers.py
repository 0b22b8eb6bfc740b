"""Other processes and a thread that do the CPU's share of a run while a GPU does its own."""

import os
import threading
import time
from concurrent.futures import Executor, ThreadPoolExecutor, wait

from statevc.compute.runtime import Runtime
from statevc.compute.stopwatch import stage
from statevc_bench.scores import text

MIN_CLIPS = 500  # fewer are done before the processes have imported scikit-learn
MAX_PROCESSES = 16  # each imports torch, for Whisper's normaliser


def helper_count(runtime: Runtime, clips: int) -> int:
    """On a CPU, the networks leave no core free."""
    import torch

    if runtime.device.type != "cuda" or clips < MIN_CLIPS:
        return 0
    return min(torch.get_num_threads() - 1, MAX_PROCESSES)


class Helpers:
    def __init__(self, count: int) -> None:
        from joblib.externals import loky  # unlike multiprocessing, it runs no user's script again

        self.processes: Executor = loky.ProcessPoolExecutor(
            count, initializer=_begin, initargs=(os.getpid(),)
        )
        self.thread = ThreadPoolExecutor(1)
        self._first_task = self.processes.submit(os.getpid)  # which starts them

    @stage("load")
    def wait(self) -> None:
        """Until the processes have their libraries, which can take half a minute."""
        wait([self._first_task])

    def close(self) -> None:
        self.thread.shutdown(cancel_futures=True)
        self.processes.shutdown(kill_workers=True)  # type: ignore[call-arg]


def _begin(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    # Now, or loky would take these imports' memory for a leak, and start the process again.
    import sklearn.mixture  # noqa: F401

    text.edits("", "")
