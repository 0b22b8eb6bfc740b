"""Writing the pair list for another tool to convert. No model is downloaded or run."""

from pathlib import Path

from eval.benchmark import Benchmark
from eval.output_dir import publish_files
from eval.pairs import digest
from eval.results import file_name, pairs_frame
from eval.sizes import counted
from eval.tabular import write_table
from statevc.errors import UserError


def export_pairs(benchmark: Benchmark, folder: Path) -> str:
    config = benchmark.config
    if len(config.seeds) > 1:
        raise UserError("experiment=pairs takes one pairs.seed")
    benchmark.fetch()
    pairs = benchmark.pairs(config.seeds[0])[: config.limit]
    frame, converted = pairs_frame(pairs), (folder / "converted").absolute()
    manifest = frame.assign(
        source=frame["source_path"],
        reference=frame["reference_path"],
        output=[str(converted / f"{file_name(pair.name)}.wav") for pair in pairs],
    )[["source", "reference", "output", "text", "source_speaker", "reference_speaker"]]
    with publish_files(folder, digest(pairs)) as staging:
        write_table(frame, staging / "pairs.tsv")
        write_table(manifest, staging / "manifest.tsv")
    return (
        f"{folder / 'manifest.tsv'}: {counted(len(pairs), 'pair')} of {config.corpus.title}.\n"
        f"Convert each row to its `output`, then score with: method=folder method.path={converted}"
    )
