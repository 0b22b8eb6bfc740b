"""The interface of a launcher, and the one that needs no workers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from statevc.compute.runtime import Arithmetic
from statevc.io.settings import settings
from statevc_bench.run.clips import Clip, Failures
from statevc_bench.run.pipeline import Pipeline
from statevc_bench.run.progress import progress_bar
from statevc_bench.run.workspace import Workspace


class Launcher(ABC):
    runs_here = True  # whether the work uses this machine's devices

    def check(self) -> None:  # noqa: B027
        """Raise a UserError if this machine can't launch so, before anything is downloaded."""

    def rejoin(self, workspace: Workspace, run: str) -> None:  # noqa: B027
        """Wait for workers that the same command started earlier, if they live on."""

    def arithmetic(self, workspace: Workspace) -> Arithmetic:
        """What `precision` comes to. It is settled first, because it is in the keys."""
        return workspace.local_arithmetic()

    @abstractmethod
    def run(self, clips: Sequence[Clip], workspace: Workspace, run: str) -> Failures:
        """Finish the clips, which are in work order, and leave their results in the store.

        `run` is the same whenever the same command is given, however much of it is done.
        """


@settings
class Inline(Launcher):
    def run(self, clips: Sequence[Clip], workspace: Workspace, run: str) -> Failures:
        pipeline = Pipeline(workspace)
        with pipeline.helped(clips):
            pipeline.encode(clips)
            with progress_bar("converting and judging", len(clips)) as bar:
                return pipeline.run(clips, bar.update)
