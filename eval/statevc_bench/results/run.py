"""A run's saved files: run.json, pairs.tsv and scores.csv. Everything else derives from them."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from statevc.io.errors import UserError
from statevc.io.files import sha256
from statevc.io.settings import checking
from statevc.weights.locate import unreleased
from statevc_bench.corpora.conditions import LEVELS
from statevc_bench.corpora.ids import file_name
from statevc_bench.corpora.pairs import Pair, Utterance
from statevc_bench.corpora.recordings import Recording, seconds_of
from statevc_bench.results.formats import FORMAT, from_format_1
from statevc_bench.results.layout import Output
from statevc_bench.results.privacy import shareable
from statevc_bench.results.publishing import LOCAL, RATINGS, RECORD, has_ratings, read_json
from statevc_bench.results.tabular import is_text, read_table, write_table
from statevc_bench.scores.metrics import Metric
from statevc_bench.scores.opinions import TEXT_COLUMNS as RATING_COLUMNS
from statevc_bench.scores.statistics import Estimator
from statevc_bench.store import keys
from statevc_bench.systems.system import SystemInfo

PROTOCOL = 1  # grows whenever a change of pairs or scoring makes runs incomparable
TEXT_COLUMNS = (
    *("system", "source", "reference", "target", "name", "text", "hypothesis", "error", "audio"),
    *("precision", "stack", "weights", "language", "condition", "scoring"),
    *("hypothesis_*", "normalised_*"),
    *("*_speaker", "*_sex", "*_path", "*_fingerprint"),
)
_FIRST_COLUMNS = ["system", "source", "reference", "sim", "wer", "cer", "hypothesis", "error"]
_OTHER_COLUMNS = [
    "loops",
    "clipped",
    "audio",
    "precision",
    "normalised_text",
    "normalised_hypothesis",
] + [
    f"{normaliser}{count}"
    for normaliser in ("", "basic_")
    for count in ("word_errors", "words", "char_errors", "chars")
]


def is_reserved(column: str) -> bool:
    """Whether the run's files have their own use for a column of this name."""
    others = (
        "pairs",
        "failed",
        "looping",
        "label",
        "part",
        "baseline",
        "reproduced",
        "same_order",
        "seed",
        "rtf",
        "memory_gb",
        "hardware",
        "n_mos",
        "s_mos",
        "*_low",
        "*_high",
        "*_difference",
    )
    return is_text(column, (*TEXT_COLUMNS, *_FIRST_COLUMNS, *_OTHER_COLUMNS, *others))


def clip_path(system: str, pair: str) -> Path:
    return Path("audio", file_name(system), f"{file_name(pair)}.wav")


def input_path(utterance: str) -> Path:
    return Path("inputs", f"{file_name(utterance)}.wav")


def pairs_frame(
    pairs: Sequence[Pair], fingerprint: Callable[[Utterance], str] | None = None
) -> pd.DataFrame:
    seconds = cache(lambda utterance: round(seconds_of(Recording.of(utterance)), 3))
    content = cache(fingerprint or (lambda _: ""))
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
            "name": pair.name,
            "target": pair.real_target.id if pair.held_out else "",
            "source_fingerprint": content(pair.source),
            "reference_fingerprint": content(pair.reference),
            "target_fingerprint": content(pair.real_target) if pair.held_out else "",
        }
        for pair in pairs
    )


def scores_frame(rows: Iterable[dict[str, Any]], metrics: Sequence[Metric]) -> pd.DataFrame:
    """Tabulate rows, with every column there even if all pairs failed."""
    frame = pd.DataFrame(rows)
    needed = [column for metric in metrics for column in metric.columns]
    columns = list(dict.fromkeys([*_FIRST_COLUMNS, *frame.columns, *_OTHER_COLUMNS, *needed]))
    frame = frame.reindex(columns=columns)
    text = [column for column in columns if is_text(column, TEXT_COLUMNS)]
    frame[text] = frame[text].astype(object).fillna("")
    return frame.astype({column: str if column in text else float for column in columns})


@dataclass
class Run:
    """A finished run. `summary`, `scores` and `pairs` are the tables of those files."""

    folder: Path
    record: dict[str, Any] = field(repr=False)  # run.json
    pairs: pd.DataFrame = field(repr=False)
    scores: pd.DataFrame = field(repr=False)  # a row per system and pair
    local: dict[str, Any] = field(default_factory=dict, repr=False)  # local.json: not for sharing

    @staticmethod
    def load(folder: Path) -> "Run":
        record = read_json(folder / RECORD)
        if "format" not in record:
            raise UserError(f"{folder}: holds no finished run (no readable {RECORD})")
        if record["format"] not in range(1, FORMAT + 1):
            raise UserError(f"{folder / RECORD}: format {record['format']} needs a newer release")
        tables = []
        for name in ("pairs.tsv", "scores.csv"):
            try:
                tables.append(read_table(folder / name, TEXT_COLUMNS))
            except ValueError as error:
                raise UserError(f"{folder / name}: is not as the run wrote it ({error})") from None
        pairs, scores = tables
        local = read_json(folder / LOCAL)
        if record["format"] == 1:
            record, pairs, scores, local = from_format_1(record, pairs, scores)
        results = Run(folder, record, pairs, scores, local)
        expected = len(results.systems) * record["pairs"]["count"]
        if len(results.scores) != expected or len(results.pairs) != record["pairs"]["count"]:
            raise UserError(f"{folder}: scores.csv or pairs.tsv has lost or gained rows")
        return results

    def save(self, folder: Path) -> None:
        """Write the files that `load` reads. Only local.json keeps paths."""
        write_table(self.pairs, folder / "pairs.tsv")
        write_table(self.scores.assign(**self.stamp), folder / "scores.csv")
        self.record = shareable(self.record)
        self.record["id"] = keys.key(
            [sha256(folder / name) for name in ("scores.csv", "pairs.tsv")],
            [self.record[key] for key in ("pairs", "weights", "systems", "outputs")],
        )
        text = json.dumps(self.record, indent=2, ensure_ascii=False, default=repr)
        (folder / RECORD).write_text(text + "\n", "utf-8")
        (folder / LOCAL).write_text(json.dumps(self.local, indent=2, default=str) + "\n")

    def clip_path(self, system: str, source: str, reference: str) -> Path:
        """Where in the folder that clip lies, if it was kept."""
        return clip_path(system, self.by_pair[source, reference]["name"])

    def kept_pairs(self, system: str) -> set[tuple[str, str]]:
        """The source and reference of each pair for which the folder has the system's audio."""
        files = (self.folder / clip_path(system, "").parent).glob("*.wav")
        return {self._by_file[file.name] for file in files if file.name in self._by_file}

    def first_pairs_with_audio(self, systems: Sequence[str]) -> pd.DataFrame:
        """The first pairs, as far as all these systems' audio was kept, but for failed ones.

        Later pairs with audio were kept for being the worst, so they are no fair sample.
        """
        failed = self.scores[self.scores["system"].isin(systems) & (self.scores["error"] != "")]
        skipped = set(zip(failed["source"], failed["reference"], strict=True))
        kept = set.intersection(*map(self.kept_pairs, systems))
        first = [*self.by_pair][: self.record["pairs"]["kept"]]
        usable = takewhile(kept.__contains__, (pair for pair in first if pair not in skipped))
        return pd.DataFrame([self.by_pair[pair] for pair in usable], columns=self.pairs.columns)

    @cached_property
    def _by_file(self) -> dict[str, tuple[str, str]]:
        return {f"{file_name(row['name'])}.wav": pair for pair, row in self.by_pair.items()}

    @cached_property
    def by_pair(self) -> dict[tuple[str, str], dict[Any, Any]]:
        """The rows of pairs.tsv, by source and reference."""
        return {(row["source"], row["reference"]): row for row in self.pairs.to_dict("records")}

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
        if speeds := self.record.get("speed"):
            rows = [row | speeds.get(row["system"], {}) for row in rows]
        return pd.DataFrame(rows).assign(**self.stamp)

    @property
    def ratings(self) -> pd.DataFrame | None:
        """Listeners' ratings, a row each, if the run has any."""
        return (
            read_table(self.folder / RATINGS, RATING_COLUMNS) if has_ratings(self.folder) else None
        )

    @property
    def unreleased(self) -> list[str]:
        """The weights files whose hash is not the recorded release's."""
        return unreleased(self.record["weights"])

    def has_released_weights(self, system: str) -> bool:
        """Whether this row rests on released weights alone. Format 1 doesn't say by row."""
        used = self.record.get("weights_of", {}).get(system, self.unreleased)
        return not set(used) & set(self.unreleased)

    @property
    def stamp(self) -> dict[str, str]:
        """Columns that every CSV file carries, so that a copied row still says what it is."""
        weights = "not released" if self.unreleased else "released"
        stamp = {"stack": self.record["stack"], "weights": weights}
        if condition := self.record.get("condition"):
            stamp["condition"] = " ".join(f"{k}={condition[k]:g}" for k in LEVELS if k in condition)
        if scoring := self.record.get("scoring"):
            stamp["scoring"] = f"{scoring['speaker']} and {scoring['recogniser']}"
        return stamp


def score_warnings(runs: Iterable[Run]) -> list[str]:
    """Why some of these runs' scores may mislead. Whatever shows the scores must repeat that.

    run.json keeps these sentences in `left_out`, beside those on what a table lacks.
    """
    notes = (note for run in runs for note in run.record["left_out"])
    return list(dict.fromkeys(note for note in notes if not note.startswith("Left out:")))


def system_record(system: SystemInfo) -> dict[str, Any]:
    return {own.name: getattr(system, own.name) for own in dataclasses.fields(SystemInfo)}
