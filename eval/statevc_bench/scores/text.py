"""Edit counts between a transcript and its text. Characters include the spaces between words."""

from dataclasses import dataclass
from typing import Any, Literal

from statevc_bench.corpora.languages import UNSPACED
from statevc_bench.judges.loops import loops
from statevc_bench.scores import normalisers
from statevc_bench.scores.normalisers import as_spoken, plainly_typed

Edits = dict[str, Any]  # counts, and the normalised texts
Normaliser = Literal["whisper", "seedtts"]


@dataclass(frozen=True)
class Reading:
    """How two texts are compared."""

    language: str = "en"
    normaliser: Normaliser = "whisper"

    def wanted(self, transcript: str) -> str:
        """What a corpus's transcript asks a clip to say."""
        return transcript if self.normaliser == "seedtts" else as_spoken(transcript)

    def normalise(self, text: str) -> str:
        if self.normaliser == "seedtts":
            return normalisers.seed_tts(text)
        if self.language == "en":
            return normalisers.english(plainly_typed(text))
        return normalisers.multilingual(plainly_typed(text), self.language)

    def units(self, normalised: str) -> tuple[str, str]:
        """Its words with a space between each two, and its characters."""
        if self.language not in UNSPACED:
            return normalised, normalised
        return " ".join(normalisers.unspaced_words(normalised)), normalised.replace(" ", "")


ENGLISH = Reading()


def edits(text: str, hypothesis: str, reading: Reading = ENGLISH) -> Edits:
    """Count errors after the reading's normaliser, and after the basic one.

    Against an empty text, every word is an insertion.
    """
    import jiwer

    normalised = [reading.normalise(own) for own in (text, hypothesis)]
    basic = [normalisers.basic(plainly_typed(own)) for own in (text, hypothesis)]
    counts: Edits = {}
    for prefix, both in (("", normalised), ("basic_", basic)):
        words, characters = zip(*map(reading.units, both), strict=True)
        for unit, result in (
            ("word", jiwer.process_words(*words)),
            ("char", jiwer.process_characters(*characters)),
        ):
            wrong = result.substitutions + result.deletions
            counts[f"{prefix}{unit}_errors"] = wrong + result.insertions
            counts[f"{prefix}{unit}s"] = wrong + result.hits
    wanted, heard = (reading.units(own)[0] for own in normalised)
    return counts | {"normalised_text": wanted, "normalised_hypothesis": heard}


def word_columns(wanted: str, heard: str, reading: Reading, counts: Edits) -> dict[str, Any]:
    """A recogniser's columns of scores.csv."""
    return {
        "wer": 100 * counts["word_errors"] / counts["words"] if counts["words"] else None,
        "cer": 100 * counts["char_errors"] / counts["chars"] if counts["chars"] else None,
        "hypothesis": heard,
        "loops": int(loops(heard, reading.language) and not loops(wanted, reading.language)),
        **counts,
    }
