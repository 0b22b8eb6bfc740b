"""How a run differs from the paper's protocol: in what systems were given, or in its judges."""

from collections.abc import Mapping
from typing import Any

from statevc_bench.corpora.conditions import LEVELS

Record = Mapping[str, Any]  # run.json
NOT_THE_PAPERS = "These figures are not comparable with the paper's."
_NORMALISERS = {
    "whisper": "Whisper's English normaliser",
    "multilingual": "a normaliser that keeps each script's letters and marks",
    "mixed": "Whisper's normaliser for English, and elsewhere one that keeps letters and marks",
    "seedtts": "seed-tts-eval's normaliser",
}
_POOLINGS = {"edits": "pool the edits of all pairs", "utterances": "are means over utterances"}
_DECODINGS = {"generate": " on the first 30 s", "transcribe": " with temperature fallback"}


def departures(record: Record) -> list[str]:
    """Notes for every table of the run; none under the paper's protocol."""
    notes = [note for note in (given(record), judging(record)) if note]
    return [*notes[:-1], f"{notes[-1]} {NOT_THE_PAPERS}"] if notes else []


def short(record: Record) -> str:
    """The same in a few words, for the line that says what was run."""
    words = [level_name(key, level) for key, level in levels(record).items()]
    if scoring := record.get("scoring"):
        if (languages := scoring["languages"]) != ["English"]:
            words.append(languages[0] if len(languages) == 1 else f"{len(languages)} languages")
        words.append(f"judged by {scoring['speaker']} and {scoring['recogniser']}")
    return ", ".join(words)


def levels(record: Record) -> dict[str, float]:
    condition = record.get("condition") or {}
    return {key: condition[key] for key in LEVELS if key in condition}


def level_name(key: str, level: float) -> str:
    role, number = key.partition("_")[0], f"{level:g}".replace("-", "−")
    return f"{role} at {number} dB SNR" if key.endswith("snr") else f"{role} of {number} s"


def given(record: Record) -> str:
    """Sentences on the run's condition, if it has one."""
    if not (condition := record.get("condition")):
        return ""
    inputs = " and ".join(f"a {level_name(*level)}" for level in levels(record).items())
    noise = f" ({condition['noise']})" if "noise" in condition else ""
    return f"Every system was given {inputs}{noise}. SIM is to the whole, clean reference."


def judging(record: Record) -> str:
    """Sentences on the run's judges, if they are not the paper's or the speech is not English."""
    if not (scoring := record.get("scoring")):
        return ""
    sentences = [
        f"SIM is the mean cosine between {scoring['speaker']} embeddings of output and reference.",
        f"Transcripts are by {scoring['recogniser']}{_DECODINGS.get(scoring['decoding'], '')}.",
        f"WER and CER {_POOLINGS[scoring['pooling']]}, "
        f"after {_NORMALISERS[scoring['normaliser']]}.",
    ]
    if scoring["languages"] != ["English"]:
        sentences.append(f"The speech is in {', '.join(scoring['languages'])}.")
    if scoring["unspaced"]:
        sentences.append(f"In {', '.join(scoring['unspaced'])}, a character counts as a word.")
    return " ".join(sentences)
