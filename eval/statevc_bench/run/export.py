"""Writing the pair list for another tool to convert. No model is downloaded or run."""

from pathlib import Path

from statevc.io.errors import UserError
from statevc.io.wording import counted
from statevc_bench.corpora.ids import file_name
from statevc_bench.corpora.pairs import digest
from statevc_bench.results.publishing import publish_files
from statevc_bench.results.run import pairs_frame
from statevc_bench.results.tabular import write_table
from statevc_bench.run.runner import Runner


def export_pairs(runner: Runner, folder: Path) -> str:
    setup = runner.setup
    if len(setup.seeds) > 1:
        raise UserError("experiment=pairs takes one pairs.seed")
    runner.fetch()
    pairs = setup.chosen(runner.pairs(setup.seeds[0]), setup.seeds[0])
    frame, converted = pairs_frame(pairs), (folder / "converted").absolute()
    manifest = frame.assign(
        source=[str(pair.source.path.absolute()) for pair in pairs],
        reference=[str(pair.reference.path.absolute()) for pair in pairs],
        output=[str(converted / f"{file_name(pair.name)}.wav") for pair in pairs],
    )[["source", "reference", "output", "text", "source_speaker", "reference_speaker"]]
    with publish_files(folder, digest(pairs)) as staging:
        write_table(
            frame.drop(columns=frame.filter(like="_fingerprint").columns), staging / "pairs.tsv"
        )
        write_table(manifest, staging / "manifest.tsv")
    return (
        f"{folder / 'manifest.tsv'}: {counted(len(pairs), 'pair')} of {setup.corpus.title}.\n"
        f"Convert each row to its `output`, then score with: method=folder method.path={converted}"
    )
