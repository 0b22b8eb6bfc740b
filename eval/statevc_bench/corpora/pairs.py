"""The protocol's choice of sources, references and pairs."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from statevc.io import audio
from statevc.io.errors import UserError, raise_all
from statevc_bench.corpora.ids import short_hash

SOURCES_PER_SPEAKER = 5
MAX_SPEAKERS = 1200  # pairs grow with its square; LibriSpeech's largest split has 1,166
REFERENCE_SECONDS = (5.0, 10.0)
QUICK_ROUNDS = 2 * SOURCES_PER_SPEAKER


@dataclass(frozen=True)
class Utterance:
    id: str
    speaker: str  # empty where the corpus doesn't say
    path: Path
    text: str | None = None
    sex: str = ""  # F, M, or empty where the corpus doesn't say
    language: str = ""  # Whisper's code; empty for the run's `judge.language`


@dataclass(frozen=True, slots=True)
class Pair:
    source: Utterance
    reference: Utterance
    rank: int = 0  # of the source among its speaker's
    held_out: tuple[Utterance, ...] = ()  # speech of the target that no method hears: their sources
    spare: tuple[Utterance, ...] = ()  # what a longer reference continues with
    tag: str = ""  # sets its name apart, where another pair's ids would spell the same
    alias: str = ""  # the name that its corpus's own tools give its output, if no other pair has it

    @property
    def name(self) -> str:
        return f"{self.source.id}_to_{self.reference.id}{self.tag}"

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
    lone = [own[0] for own in by_speaker.values() if len(own) < 2]
    raise_all([f"{u.path}: speaker {u.speaker} needs a second utterance" for u in lone])
    voices = []
    for own in by_speaker.values():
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
    return named_apart(sorted(pairs, key=lambda p: _shuffled(seed, p.source.id, p.reference.id)))


def quick_set(every_pair: Sequence[Pair], seed: int) -> list[Pair]:
    """Choose 10 pairs per speaker from those of `make_pairs`: 400 of test-clean's 7,800.

    The speakers stand in a circle. In round r, each one's next source goes to the speaker r places
    on. So every round has each speaker once in each role, and five rounds have each source once.
    """
    ranked: defaultdict[tuple[str, str], dict[int, Pair]] = defaultdict(dict)
    for pair in every_pair:
        ranked[pair.source.speaker, pair.reference.speaker][pair.rank] = pair
    circle = sorted({speaker for speaker, _ in ranked}, key=lambda own: _shuffled(seed, own))
    count = len(circle)
    if count <= QUICK_ROUNDS:
        raise UserError(
            f"pairs.set=quick needs at least {QUICK_ROUNDS + 1} speakers, and the corpus has "
            f"{count}; use all its pairs, or pairs.limit"
        )
    # Even places first: half of an odd round then has every speaker once, as in the first 100.
    places = [*range(0, count, 2), *range(1, count, 2)]
    chosen = []
    for done in range(QUICK_ROUNDS):
        for place in places:
            by_rank = ranked[circle[place], circle[(place + done + 1) % count]]
            chosen.append(by_rank[done % len(by_rank)])
    return chosen


def named_apart(pairs: list[Pair]) -> list[Pair]:
    """Tag pairs that would share a file: `a` to `b_to_c`, and `a_to_b` to `c`."""
    names = Counter(pair.name.casefold() for pair in pairs)
    return [
        pair
        if names[pair.name.casefold()] == 1
        else replace(pair, tag=f"-{short_hash(pair.source.id, pair.reference.id)}")
        for pair in pairs
    ]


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
