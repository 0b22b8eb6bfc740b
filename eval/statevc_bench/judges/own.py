"""A user's class as a judge: a number from a clip, its source, its reference and its text."""

import math
from dataclasses import dataclass
from typing import Any

from statevc.io.audio import Wave
from statevc.io.errors import UserError
from statevc_bench.corpora.recordings import Recording
from statevc_bench.systems.sessions import Session, UserClass


@dataclass(frozen=True)
class OwnJudge:
    """The class, bound to one pair. Unlike our judges, it hears more than the clip."""

    code: UserClass
    source: Recording
    reference: Recording
    text: str | None

    def score(self, session: Session, clip: Wave, seed: int) -> float | None:
        heard = self.source.read(), self.reference.read()
        value: Any = session.ask("score", seed, clip, *heard, self.text)
        if getattr(value, "size", 0) == 1:
            value = value.item()
        if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
            raise UserError(f"{self.code.name}.score returned {str(value)[:40]}, not a number")
        return None if value is None else float(value)
