"""The protocol's check of `precision=auto` against fp32.

    python -m scripts.check_precision OUTPUT_DIR [key=value ...]

It runs StateVC and kNN-VC both ways on 1,000 pairs. Later overrides, such as data.root or
pairs.limit, go to every run. Word errors mean something only with the released weights.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from statevc.io import audio
from statevc_bench import cli
from statevc_bench.results.run import Run

PAIRS = 1000
WER_POINTS, WER_SHARE = 0.1, 0.015
MEAN_SIM, PAIR_SIM = 0.0005, 0.005
MIN_SNR_DB = 40


@dataclass(frozen=True)
class Finding:
    name: str
    text: str
    passed: bool | None  # None: this data can't tell


def _word_findings(exact: pd.DataFrame, fast: pd.DataFrame) -> list[Finding]:
    from scipy.stats import binomtest

    one_sided = exact["loops"] != fast["loops"]
    gained, changed = int(fast["loops"][one_sided].sum()), int(one_sided.sum())
    balanced = not changed or binomtest(gained, changed).pvalue >= 0.05
    words = exact["words"][~one_sided]
    added = (fast["word_errors"] - exact["word_errors"])[~one_sided]
    change = 100 * added.sum() / words.sum()
    margin = 1.96 * (100 * added - change * words).std() / words.mean() / len(words) ** 0.5
    bound = max(WER_POINTS, WER_SHARE * 100 * exact["word_errors"].sum() / exact["words"].sum())
    return [
        Finding(
            "WER",
            f"{change:+.3f} ± {margin:.3f} points; bound {bound:.2f}",
            bool(abs(change) + margin <= bound),
        ),
        Finding("Loops", f"{gained} gained, {changed - gained} lost", bool(balanced)),
    ]


def check(exact: pd.DataFrame, fast: pd.DataFrame, snr_db: float, speech: bool) -> list[Finding]:
    """Compare two runs' scores, row by row. `speech` says whether their audio is speech."""
    moved = fast["sim"] - exact["sim"]
    mean, most = abs(moved.mean(skipna=False)), moved.abs().quantile(0.95)
    words = [Finding("WER", f"needs {PAIRS:,} pairs on the released weights", None)]
    return [
        *(_word_findings(exact, fast) if speech and len(exact) >= PAIRS else words),
        Finding("Mean SIM", f"moves by {mean:.1e}; bound {MEAN_SIM}", bool(mean <= MEAN_SIM)),
        Finding(
            "SIM of 95% of pairs", f"moves by {most:.1e}; bound {PAIR_SIM}", bool(most <= PAIR_SIM)
        ),
        Finding("Lowest SNR", f"{snr_db:.1f} dB; bound {MIN_SNR_DB}", snr_db >= MIN_SNR_DB),
    ]


def lowest_snr(exact: Path, fast: Path) -> float:
    """Over the clips that both runs kept."""
    ratios = []
    for path in exact.glob("audio/*/*.wav"):
        x, y = (audio.read(p, may_be_silent=True) for p in (path, fast / path.relative_to(exact)))
        ratios.append(np.square(x - y).sum() / np.square(x).sum())
    return float(-10 * np.log10(max(ratios))) if max(ratios) else np.inf


def compare(exact: Path, fast: Path) -> list[Finding]:
    runs = Run.load(exact), Run.load(fast)
    return check(runs[0].scores, runs[1].scores, lowest_snr(exact, fast), not runs[0].unreleased)


def show(findings: list[Finding]) -> str:
    verdicts = {True: "passes", False: "FAILS", None: "not checked"}
    return "\n".join(f"  {f.name}: {verdicts[f.passed]} ({f.text})" for f in findings)


def main(folder: str, *overrides: str) -> None:
    findings = {}
    for method in ("statevc", "knnvc"):
        exact, fast = (Path(folder, f"{method}-{precision}") for precision in ("fp32", "auto"))
        for precision, own in (("fp32", exact), ("auto", fast)):
            cli.main(
                [
                    f"pairs.limit={PAIRS}",
                    *overrides,
                    f"method={method}",
                    f"precision={precision}",
                    f"output_dir={own}",
                ]
            )
        findings[method] = compare(exact, fast)
    for method, found in findings.items():
        print(f"{method}\n{show(found)}")
    sys.exit(not all(finding.passed for found in findings.values() for finding in found))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
