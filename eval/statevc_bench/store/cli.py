"""The `statevc-store` command: show the store's size, or clear it."""

import argparse
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from statevc.io.errors import command
from statevc.io.wording import counted, readable
from statevc.weights.locate import home
from statevc_bench.store.segments import jobs_folder, logs_folder, own_files


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="statevc-store",
        description="Show the size of the store of intermediate results, or clear it. "
        "Weights, corpora and outputs are never touched.",
    )
    parser.add_argument("action", nargs="?", choices=["size", "clear"], default="size")
    parser.add_argument("--cache-dir", type=Path, default=home(), help="default: %(default)s")
    args = parser.parse_args(argv)
    cache_dir = args.cache_dir.expanduser()
    with command():
        files = [path for folder in cache_dir.glob("store-v*/") for path in own_files(folder)]
        size = readable(sum(path.stat().st_size for path in files))
        if args.action == "clear":
            for path in files:
                path.unlink(missing_ok=True)
            for folder in jobs_folder(cache_dir).glob("*/"):
                if re.fullmatch(r"[0-9a-f]{32}-\w{8}", folder.name):
                    shutil.rmtree(folder)
            for folder in logs_folder(cache_dir).glob("*/"):
                if re.fullmatch(r"[\d_-]{20}[0-9a-f]{8}", folder.name):
                    shutil.rmtree(folder)
        verb = "deleted" if args.action == "clear" else "the store holds"
        print(f"{cache_dir}: {verb} {size} in {counted(len(files), 'file')}")
