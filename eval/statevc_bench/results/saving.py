"""Making a run's scores safe on disk, before anything optional is written."""

import pandas as pd

from statevc_bench.results.carrying import inherited
from statevc_bench.results.publishing import RATINGS, publishing
from statevc_bench.results.run import Run
from statevc_bench.results.tabular import write_table
from statevc_bench.scores.opinions import TEXT_COLUMNS


def save_run(run: Run, ratings: pd.DataFrame | None = None) -> Run:
    """Put `run` in its folder, with `ratings` and those it inherits there. Return it as saved."""
    with publishing(run.folder) as staging:
        run.save(staging)
        if known := [own for own in (inherited(run), ratings) if own is not None and len(own)]:
            write_table(pd.concat(known).drop_duplicates([*TEXT_COLUMNS]), staging / RATINGS)
    return Run.load(run.folder)
