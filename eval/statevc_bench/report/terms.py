"""The report's terms in plain words, for the places where they appear."""

from collections.abc import Iterable

from statevc_bench.scores.metrics import Metric

_SPELLED = {
    "sim": ("speaker similarity", "the cosine between speaker embeddings of output and reference"),
    "wer": ("word error rate", "in %, of a speech recogniser on the output"),
    "cer": ("character error rate", "in %"),
    "n_mos": ("naturalness", "listeners' mean opinion score from 1 to 5"),
    "s_mos": ("perceived similarity", "listeners' mean opinion score from 1 to 4"),
}
_STACKS = {
    "paper": "The paper stack has WavLM, HiFi-GAN and an x-vector, as in the StateVC paper.",
    "embedded": "The embedded stack has WORLD and GE2E, which are far smaller than the paper's.",
}
PAIR = (
    "A pair is a source, whose words are to be kept, and a reference, whose voice is to be taken."
)
ANCHORS = "Anchors are not converted: they show what other speech scores, and are not ranked."
REAL = (
    "A difference is real if it is unlikely to be chance: p < 0.05 in a paired test over speakers, "
    "corrected for the number of comparisons."
)


def spelled_out(metric: Metric) -> str:
    """To begin a sentence with."""
    if metric.name not in _SPELLED:
        return metric.label
    return f"{_SPELLED[metric.name][0].capitalize()} ({metric.label})"


def defined(metric: Metric) -> str:
    return f"{metric.label}: {metric.meaning or ', '.join(_SPELLED[metric.name])}."


def stack(name: str) -> str:
    meaning = "A stack is an encoder and a vocoder that methods share, and a default speaker judge."
    return f"{meaning} {_STACKS.get(name, '')}".strip()


def listed(names: Iterable[str], at_most: int = 4) -> str:
    """As in `a, b and c`."""
    names = list(names)
    if len(names) > at_most + 1:
        names = [*names[:at_most], f"{len(names) - at_most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
