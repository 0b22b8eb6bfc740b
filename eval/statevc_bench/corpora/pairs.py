"""The protocol's choice of sources, references and pairs."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from statevc.io import audio
from statevc.io.errors import UserError

SOURCES_PER_SPEAKER = 5
MAX_SPEAKERS = 1200  # pairs grow with its square; LibriSpeech's largest split has 1,166
REFERENCE_SECONDS = (5.0, 10.0)


@dataclass(frozen=True)
class Utterance:
    id: str
    speaker: str  # empty where the corpus doesn't say
    path: Path
    text: str | None = None
    sex: str = ""  # F, M, or empty where the corpus doesn't say


@dataclass(frozen=True, slots=True)
class Pair:
    source: Utterance
    reference: Utterance
    rank: int = 0  # of the source among its speaker's
    held_out: tuple[Utterance, ...] = ()  # speech of the target that no method hears: their sources
    spare: tuple[Utterance, ...] = ()  # what a longer reference continues with

    @property
    def name(self) -> str:
        return f"{self.source.id}_to_{self.reference.id}"

    @property
    def real_target(self) -> Utterance:
        """The target speaker's source of the same rank."""
        if not self.held_out:
            raise UserError(f"the corpus has no other speech by {self.reference.id}'s speaker")
        return self.held_out[self.rank % len(self.held_out)]


def _shuffled(seed: int, *ids: str) -> str:
    return hashlib.sha256(":".join((str(seed), *ids)).encode()).hexdigest()


def make_pairs(
    utterances: Iterable[Utterance],
    seed: int = 0,
    sources_per_speaker: int = SOURCES_PER_SPEAKER,
    seconds: Callable[[Path], float] = audio.seconds,
) -> list[Pair]:
    """Pair every speaker's sources with every other speaker's reference, in protocol order."""
    by_speaker = defaultdict(list)
    for utterance in sorted(utterances, key=lambda u: _shuffled(seed, u.id)):
        by_speaker[utterance.speaker].append(utterance)
    if len(by_speaker) < 2:
        raise UserError(f"pairs need at least 2 speakers, and the corpus has {len(by_speaker)}")
    if len(by_speaker) > MAX_SPEAKERS:
        raise UserError(f"the corpus has {len(by_speaker)} speakers; the limit is {MAX_SPEAKERS}")
    voices = []
    for speaker, own in by_speaker.items():
        if len(own) < 2:
            raise UserError(f"{own[0].path}: speaker {speaker} needs a second utterance")
        count = min(sources_per_speaker, len(own) - 1)
        reference = _reference(own[count:], seconds)
        voices.append(
            (tuple(own[:count]), reference, tuple(u for u in own[count:] if u != reference))
        )
    pairs = [
        Pair(source, reference, rank, held_out, spare)
        for sources, _, _ in voices
        for rank, source in enumerate(sources)
        for held_out, reference, spare in voices
        if reference.speaker != source.speaker
    ]
    return sorted(pairs, key=lambda pair: _shuffled(seed, pair.source.id, pair.reference.id))


def _reference(rest: Sequence[Utterance], seconds: Callable[[Path], float]) -> Utterance:
    """The first utterance that lasts 5 to 10 s, or else the one closest to that range."""
    shortest, longest = REFERENCE_SECONDS
    distances = []
    for utterance in rest:
        try:
            duration = seconds(utterance.path)
        except UserError:
            # It may be the reference. Its pairs then fail by name; passing over it would
            # silently score another pair list.
            return utterance
        if shortest <= duration <= longest:
            return utterance
        distances.append(max(shortest - duration, duration - longest))
    return rest[distances.index(min(distances))]


def digest(pairs: Iterable[Pair]) -> str:
    """SHA-256 of the sorted lines `source id<TAB>reference id<LF>`."""
    lines = sorted(f"{pair.source.id}\t{pair.reference.id}\n" for pair in pairs)
    return hashlib.sha256("".join(lines).encode()).hexdigest()
