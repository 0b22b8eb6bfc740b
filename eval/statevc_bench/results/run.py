"""A run's saved files: run.json, pairs.tsv and scores.csv. Everything else derives from them."""

import dataclasses
import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from pydantic import TypeAdapter

from statevc.io.errors import UserError
from statevc.io.settings import checking
from statevc.weights.locate import unreleased
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.recordings import Recording, seconds_of
from statevc_bench.results.formats import FORMAT, upgraded
from statevc_bench.results.layout import Output
from statevc_bench.results.publishing import RATINGS, RECORD, read_record
from statevc_bench.results.tabular import read_table, write_table
from statevc_bench.scores.metrics import Metric
from statevc_bench.scores.opinions import TEXT_COLUMNS
from statevc_bench.scores.statistics import Estimator
from statevc_bench.systems.system import SystemInfo

PROTOCOL = 1  # grows whenever a change of pairs or scoring makes runs incomparable
_TEXT_COLUMNS = (
    "system",
    "source",
    "reference",
    "hypothesis",
    "error",
    "normalised_",
    "text",
    "target",
    "stack",
    "weights",
)
_FIRST_COLUMNS = ["system", "source", "reference", "sim", "wer", "cer", "hypothesis", "error"]
_COUNT_COLUMNS = ["loops", "clipped", "normalised_text", "normalised_hypothesis"] + [
    f"{normaliser}{count}"
    for normaliser in ("", "basic_")
    for count in ("word_errors", "words", "char_errors", "chars")
]


def file_name(text: str) -> str:
    """Make a name or id one path component, leaving ordinary ones as they are."""
    return "".join(quote(c, safe="") if c in '/\\:*?"<>|%' or c < " " else c for c in text)


def clip_path(system: str, source: str, reference: str) -> Path:
    return Path("audio", file_name(system), file_name(f"{source}_to_{reference}.wav"))


def input_path(utterance: str) -> Path:
    return Path("inputs", file_name(f"{utterance}.wav"))


def pairs_frame(pairs: Sequence[Pair]) -> pd.DataFrame:
    seconds = cache(lambda utterance: round(seconds_of(Recording.of(utterance)), 3))
    return pd.DataFrame(
        {
            "source": pair.source.id,
            "reference": pair.reference.id,
            "source_speaker": pair.source.speaker,
            "reference_speaker": pair.reference.speaker,
            "source_sex": pair.source.sex,
            "reference_sex": pair.reference.sex,
            "text": pair.source.text or "",
            "source_seconds": seconds(pair.source),
            "reference_seconds": seconds(pair.reference),
            "source_path": str(pair.source.path.absolute()),
            "reference_path": str(pair.reference.path.absolute()),
            "target_path": str(pair.real_target.path.absolute()) if pair.held_out else "",
        }
        for pair in pairs
    )


def scores_frame(rows: Iterable[dict[str, Any]], metrics: Sequence[Metric]) -> pd.DataFrame:
    """Tabulate rows, with every column there even if all pairs failed."""
    frame = pd.DataFrame(rows)
    needed = [column for metric in metrics for column in metric.columns]
    columns = list(dict.fromkeys([*_FIRST_COLUMNS, *frame.columns, *_COUNT_COLUMNS, *needed]))
    frame = frame.reindex(columns=columns)
    text = [column for column in columns if column.startswith(_TEXT_COLUMNS)]
    frame[text] = frame[text].astype(object).fillna("")
    return frame.astype({column: str if column in text else float for column in columns})


@dataclass
class Run:
    """A finished run. `summary`, `scores` and `pairs` are the tables of those files."""

    folder: Path
    record: dict[str, Any] = field(repr=False)  # run.json
    pairs: pd.DataFrame = field(repr=False)
    scores: pd.DataFrame = field(repr=False)  # a row per system and pair

    @staticmethod
    def load(folder: Path) -> "Run":
        record = read_record(folder)
        if "format" not in record:
            raise UserError(f"{folder}: holds no finished run (no readable {RECORD})")
        if record["format"] not in range(1, FORMAT + 1):
            raise UserError(f"{folder / RECORD}: format {record['format']} needs a newer release")
        tables = []
        for name in ("pairs.tsv", "scores.csv"):
            try:
                tables.append(read_table(folder / name, _TEXT_COLUMNS))
            except ValueError as error:
                raise UserError(f"{folder / name}: is not as the run wrote it ({error})") from None
        results = Run(folder, upgraded(record), *tables)
        expected = len(results.systems) * record["pairs"]["count"]
        if len(results.scores) != expected or len(results.pairs) != record["pairs"]["count"]:
            raise UserError(f"{folder}: scores.csv or pairs.tsv has lost or gained rows")
        return results

    def save_tables(self) -> None:
        write_table(self.pairs, self.folder / "pairs.tsv")
        write_table(self.scores.assign(**self.stamp), self.folder / "scores.csv")

    def keep_ratings(self, replaced: Path) -> None:
        """Take over the listeners' ratings, if the folder to be replaced holds this same run."""
        if read_record(replaced).get("id") == self.record["id"] and (replaced / RATINGS).exists():
            shutil.copyfile(replaced / RATINGS, self.folder / RATINGS)

    def save_record(self) -> None:
        self.record["files"] = sorted({path.name for path in self.folder.iterdir()} | {RECORD})
        text = json.dumps(self.record, indent=2, ensure_ascii=False, default=str)
        (self.folder / RECORD).write_text(text + "\n", "utf-8")

    @cached_property
    def systems(self) -> dict[str, SystemInfo]:
        return {system["name"]: SystemInfo(**system) for system in self.record["systems"]}

    @cached_property
    def outputs(self) -> list[Output]:
        with checking(f"{self.folder / RECORD}: outputs."):
            return TypeAdapter(list[Output]).validate_python(self.record["outputs"])

    @cached_property
    def metrics(self) -> list[Metric]:
        return [Metric(**m | {"columns": tuple(m["columns"])}) for m in self.record["metrics"]]

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator(self.pairs, self.scores)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per system: each metric with its 95% interval, and counts of pairs."""
        rows = [
            {"system": name} | self.estimator.summary(name, self.metrics) for name in self.systems
        ]
        return pd.DataFrame(rows).assign(**self.stamp)

    @property
    def ratings(self) -> pd.DataFrame | None:
        """Listeners' ratings, a row each, if the run has any."""
        path = self.folder / RATINGS
        return read_table(path, TEXT_COLUMNS) if path.is_file() else None

    @property
    def unreleased(self) -> list[str]:
        """The weights files whose hash is not the recorded release's."""
        return unreleased(self.record["weights"])

    @property
    def stamp(self) -> dict[str, str]:
        """Columns that every CSV file carries, so that a copied row still says what it is."""
        weights = "not released" if self.unreleased else "released"
        return {"stack": self.record["stack"], "weights": weights}


def system_record(system: SystemInfo) -> dict[str, Any]:
    return {own.name: getattr(system, own.name) for own in dataclasses.fields(SystemInfo)}
