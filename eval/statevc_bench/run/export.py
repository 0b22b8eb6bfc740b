"""Writing the pair list for another tool to convert. No model is downloaded or run."""

from pathlib import Path

from statevc.io.errors import UserError
from statevc.io.wording import counted
from statevc_bench.corpora.ids import file_name
from statevc_bench.corpora.pairs import Utterance, digest
from statevc_bench.corpora.recordings import Recording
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
    runner.inputs.check(pairs)
    frame, converted = pairs_frame(pairs), (folder / "converted").absolute()
    changed: dict[Path, Recording] = {}  # by the condition; each with its place in the folder

    def file(role: str, utterance: Utterance, given: Recording) -> str:
        if given.is_plain:
            return str(utterance.path.absolute())
        place = Path(f"{role}s", f"{file_name(utterance.id)}.wav")
        changed[place] = given
        return str((folder / place).absolute())

    manifest = frame.assign(
        source=[file("source", p.source, runner.inputs.source(p)) for p in pairs],
        reference=[file("reference", p.reference, runner.inputs.reference(p)) for p in pairs],
        output=[str(converted / f"{file_name(pair.name)}.wav") for pair in pairs],
    )[["source", "reference", "output", "text", "source_speaker", "reference_speaker"]]
    if any(languages := [pair.source.language for pair in pairs]):
        manifest["language"] = languages
    condition = runner.inputs.describe()
    with publish_files(
        folder, [digest(pairs), condition] if condition else digest(pairs)
    ) as staging:
        for place, given in changed.items():
            (staging / place).parent.mkdir(exist_ok=True)
            given.as_file(staging / place)
        write_table(
            frame.drop(columns=frame.filter(like="_fingerprint").columns), staging / "pairs.tsv"
        )
        write_table(manifest, staging / "manifest.tsv")
    same = "".join(f" {own}" for own in setup.overrides if own.startswith("condition."))
    return (
        f"{folder / 'manifest.tsv'}: {counted(len(pairs), 'pair')} of {setup.corpus.title}.\n"
        f"Convert each row to its `output`, then score with: method=folder method.path={converted}"
        + same
    )
