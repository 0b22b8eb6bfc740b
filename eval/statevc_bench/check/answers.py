"""What must hold for the scores of a small run, whatever its pairs."""

from dataclasses import dataclass

import pandas as pd

from statevc_bench.scores.opinions import REAL_SPEECH

MAX_WER_ON_REAL_SPEECH = 25  # Whisper-base has about 5, and a few clips may have three times that
MAX_ADDED_WER = 20  # points; the paper's StateVC and FreeVC add about 4
MAX_SIM_GAP = 0.005  # between devices: the protocol's bound for a pair in reduced precision
MAX_WER_GAP = 10  # points: a few words of these few


@dataclass(frozen=True)
class Finding:
    claim: str
    figures: str
    holds: bool
    suspects: str  # if it doesn't
    confirmed: bool = True  # False: its threshold has never met the weights in use


def _sim(scores: pd.DataFrame, system: str, column: str = "sim") -> float:
    return float(scores.loc[scores["system"] == system, column].mean(skipna=False))


def _wer(scores: pd.DataFrame, system: str) -> float:
    own = scores[scores["system"] == system]
    return float(100 * own["word_errors"].sum(skipna=False) / own["words"].sum(skipna=False))


def findings(scores: pd.DataFrame, thresholds_confirmed: bool) -> list[Finding]:
    """`scores` has `sim_source`, and the anchors beside the systems that convert."""
    real, same, other = _wer(scores, "source"), _sim(scores, "target"), _sim(scores, "source")
    own, stranger = _sim(scores, "resynthesis", "sim_source"), _sim(scores, "resynthesis")
    found = [
        Finding(
            "Whisper hears real speech",
            f"WER {real:.1f}, at most {MAX_WER_ON_REAL_SPEECH}",
            real <= MAX_WER_ON_REAL_SPEECH,
            "Whisper, or the corpus's transcripts",
        ),
        Finding(
            "A speaker is closer to themselves than to others",
            f"SIM {same:.4f} against {other:.4f}",
            same > other,
            "the speaker judge",
        ),
        Finding(
            "Resynthesis keeps the speaker",
            f"SIM {own:.4f} to them, {stranger:.4f} to others",
            own > stranger,
            "the encoder or the vocoder",
        ),
    ]
    for system in scores["system"].unique():
        if system in REAL_SPEECH:
            continue
        wer, sim = _wer(scores, system), _sim(scores, system)
        suspects = (
            "the encoder or the vocoder" if system == "resynthesis" else f"{system}'s networks"
        )
        figures = f"WER {wer:.1f}, at most {real + MAX_ADDED_WER:.1f}"
        holds = wer <= real + MAX_ADDED_WER
        found.append(
            Finding(f"{system} keeps the words", figures, holds, suspects, thresholds_confirmed)
        )
        if system != "resynthesis":
            figures = f"SIM {sim:.4f} against {stranger:.4f}"
            claim = f"{system} moves towards the target"
            found.append(Finding(claim, figures, sim > stranger, suspects, thresholds_confirmed))
    return found


def agreement(gpu: pd.DataFrame, cpu: pd.DataFrame, threshold_confirmed: bool) -> Finding:
    """Scores are compared, not samples: rounding may swap two columns in the variance order."""
    gpu = gpu.merge(cpu[["system", "source", "reference"]])
    sim = max(abs(_sim(gpu, name) - _sim(cpu, name)) for name in cpu["system"])
    wer = max(abs(_wer(gpu, name) - _wer(cpu, name)) for name in cpu["system"])
    figures = f"SIM differs by {sim:.4f}, WER by {wer:.1f}; at most {MAX_SIM_GAP} and {MAX_WER_GAP}"
    holds = sim <= MAX_SIM_GAP and wer <= MAX_WER_GAP
    suspects = "the GPU's arithmetic: try precision=fp32"
    return Finding("The GPU agrees with the CPU", figures, holds, suspects, threshold_confirmed)
