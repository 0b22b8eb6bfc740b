"""A listening test on disk: its clips, and a SQLite database of listeners and their trials."""

import dataclasses
import random
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd
import soundfile

from statevc.io.errors import UserError
from statevc_bench.results.publishing import RECORD, read_json
from statevc_bench.results.ratings import with_attention
from statevc_bench.results.run import Run
from statevc_bench.scores.opinions import REAL_SPEECH, SCALES

FORMAT = 1
DATABASE = "study.sqlite"
MAX_LISTENERS = 2000
HEARD_SHARE = 0.9  # of a clip's length, between its first request and its rating
_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE about (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE stimuli (
    id INTEGER PRIMARY KEY, system TEXT, source TEXT, reference TEXT,
    file TEXT, seconds REAL, reference_file TEXT, practice INTEGER
);
CREATE TABLE listeners (id INTEGER PRIMARY KEY, token TEXT UNIQUE NOT NULL);
CREATE TABLE trials (
    listener INTEGER REFERENCES listeners, position INTEGER, stimulus INTEGER REFERENCES stimuli,
    scale TEXT, served REAL, score INTEGER, PRIMARY KEY (listener, position)
) WITHOUT ROWID;
"""
_TRIALS = "trials JOIN stimuli ON stimuli.id = stimulus"


@dataclass(frozen=True)
class Stimulus:
    system: str
    source: str
    reference: str
    file: str
    seconds: float
    reference_file: str
    practice: bool


@dataclass(frozen=True)
class Trial:
    """All that a listener's browser is told."""

    position: int  # from 0; equal to `total` when they have finished
    total: int
    scale: str = ""
    practice: bool = False


class Refused(Exception):
    """A rating that can't be taken. The message is for the listener."""


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / DATABASE
        if not path.is_file():
            raise UserError(f"{folder}: holds no listening test ({DATABASE})")
        try:
            with self._transaction() as db:
                if (found := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                    raise UserError(f"{path}: has format {found}; this release reads {FORMAT}")
                self.about: dict[str, str] = dict(db.execute("SELECT key, value FROM about"))
        except sqlite3.DatabaseError as error:
            raise UserError(f"{path}: {error}") from None

    @staticmethod
    def create(folder: Path, about: dict[str, str], stimuli: Sequence[Stimulus]) -> "Study":
        with closing(sqlite3.connect(folder / DATABASE)) as db, db:
            db.executescript(_SCHEMA)
            db.executemany("INSERT INTO about VALUES (?, ?)", about.items())
            db.executemany(
                "INSERT INTO stimuli VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                map(dataclasses.astuple, stimuli),
            )
        return Study(folder)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """What the block writes is on disk when it ends. Writers wait for each other."""
        with closing(
            sqlite3.connect(self.folder / DATABASE, timeout=60, isolation_level="IMMEDIATE")
        ) as db:
            db.execute("PRAGMA synchronous = EXTRA")
            with db:
                yield db

    def add_listeners(self, count: int) -> None:
        """Give each new listener a link and their own order: per scale, practice, then test."""
        if len(self.tokens()) + count > MAX_LISTENERS:
            raise UserError(f"a test takes at most {MAX_LISTENERS} listeners")
        chance = random.SystemRandom()
        with self._transaction() as db:
            query = "SELECT id FROM stimuli WHERE practice = ?"
            blocks = [[id for (id,) in db.execute(query, (practice,))] for practice in (1, 0)]
            for _ in range(count):
                token = secrets.token_urlsafe(18)
                listener = db.execute("INSERT INTO listeners VALUES (NULL, ?)", (token,)).lastrowid
                order = [
                    (id, scale)
                    for scale in SCALES
                    for ids in blocks
                    for id in chance.sample(ids, len(ids))
                ]
                db.executemany(
                    "INSERT INTO trials VALUES (?, ?, ?, ?, NULL, NULL)",
                    ((listener, position, *trial) for position, trial in enumerate(order)),
                )

    def origin(self, run: Path) -> Run:
        """The run that the test was made from. `run` may be that one, or have replaced it."""
        folders = [run, Path(self.about["run"])]
        earlier = [own for folder in folders for own in folder.glob("earlier/*")]
        for folder in (self.folder / "run", *folders, *earlier):  # older tests hold no copy
            if read_json(folder / RECORD).get("id") == self.about["run_id"]:
                return Run.load(folder)
        raise UserError(f"{run}: is not the run that this test was made from; give --run")

    def tokens(self) -> dict[int, str]:
        with self._transaction() as db:
            return dict(db.execute("SELECT id, token FROM listeners ORDER BY id"))

    def listener(self, token: str) -> int | None:
        with self._transaction() as db:
            row = db.execute("SELECT id FROM listeners WHERE token = ?", (token,)).fetchone()
        return int(row[0]) if row else None

    def current(self, listener: int) -> Trial:
        """The listener's first trial without a rating."""
        with self._transaction() as db:
            (total,) = db.execute(
                "SELECT count(*) FROM trials WHERE listener = ?", (listener,)
            ).fetchone()
            row = db.execute(
                f"SELECT position, scale, practice FROM {_TRIALS} "
                "WHERE listener = ? AND score IS NULL ORDER BY position LIMIT 1",
                (listener,),
            ).fetchone()
        return Trial(row[0], total, row[1], bool(row[2])) if row else Trial(total, total)

    def audio(self, listener: int, position: int, reference: bool) -> Path | None:
        """A file of the listener's current trial. Only similarity trials have a reference."""
        trial = self.current(listener)
        if (
            position != trial.position
            or not trial.scale
            or (reference and trial.scale != "similarity")
        ):
            return None
        where, key = "WHERE listener = ? AND position = ?", (listener, position)
        with self._transaction() as db:
            if not reference:
                db.execute(
                    f"UPDATE trials SET served = ? {where} AND served IS NULL", (time.time(), *key)
                )
            files = db.execute(
                f"SELECT file, reference_file FROM {_TRIALS} {where}", key
            ).fetchone()
        return self.folder / "clips" / str(files[reference])

    def rate(self, listener: int, position: int, score: int) -> None:
        """Store a rating. A trial that already has one keeps it, so a retry counts once."""
        where, key = "WHERE listener = ? AND position = ?", (listener, position)
        with self._transaction() as db:
            row = db.execute(
                f"SELECT scale, served, seconds FROM {_TRIALS} {where}", key
            ).fetchone()
            if row is None or not 1 <= score <= SCALES[row[0]]:
                raise Refused("That is not one of the answers.")
            if row[1] is None or abs(time.time() - row[1]) < HEARD_SHARE * row[2]:
                raise Refused("Please listen to the whole recording first.")
            db.execute(f"UPDATE trials SET score = ? {where} AND score IS NULL", (score, *key))

    def size(self) -> tuple[int, int, float]:
        """The number of pairs, and one listener's trials and minutes of audio."""
        with self._transaction() as db:
            query = "SELECT DISTINCT source, reference FROM stimuli WHERE NOT practice"
            pairs = len(db.execute(query).fetchall())
            stimuli = db.execute("SELECT seconds, reference_file FROM stimuli").fetchall()
        length = cache(lambda file: soundfile.info(self.folder / "clips" / file).duration)
        # A clip is heard once for each scale, and its reference before the rating of similarity.
        seconds = sum(len(SCALES) * own + length(reference) for own, reference in stimuli)
        return pairs, len(stimuli) * len(SCALES), seconds / 60

    def missing_clips(self) -> list[Path]:
        with self._transaction() as db:
            files = db.execute("SELECT file FROM stimuli UNION SELECT reference_file FROM stimuli")
            paths = [self.folder / "clips" / file for (file,) in files]
        return [path for path in paths if not path.is_file()]

    def progress(self) -> pd.DataFrame:
        """By listener: how many trials are `done`, of `total`."""
        query = (
            "SELECT listener, count(score) AS done, count(*) AS total FROM trials GROUP BY listener"
        )
        with self._transaction() as db:
            return pd.read_sql(query, db)

    def ratings(self) -> pd.DataFrame:
        """Every rating but the practice ones, with `counted` by the attention rule."""
        query = (
            "SELECT ? AS study, CAST(listener AS TEXT) AS listener, system, source, reference, "
            f"scale, score FROM {_TRIALS} WHERE NOT practice AND (score IS NOT NULL OR system IN "
            "(?, ?)) ORDER BY trials.listener, position"
        )
        with self._transaction() as db:
            trials = pd.read_sql(query, db, params=(self.about["name"], *REAL_SPEECH))
        rated = with_attention(trials).dropna(subset="score").reset_index(drop=True)
        return rated.astype({"score": int})
