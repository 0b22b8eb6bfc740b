"""The protocol's check of 16-bit arithmetic (`precision=fast`) against fp32.

    python -m scripts.check_precision OUTPUT_DIR [--vocoder-snr DB ...] [key=value ...]

It runs StateVC and kNN-VC both ways on 1,000 pairs. Overrides, such as stack or data.root, go to
every run. Word errors mean something only with released weights. Without the paper's, give
stack=embedded, which checks Whisper, and --vocoder-snr, which stands noise in for the vocoder's
rounding.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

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


def write_noisy(exact: Path, folder: Path, snr_db: float) -> None:
    """The run's audio with white noise, `snr_db` below each clip's mean power."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, path in enumerate(sorted(exact.glob("audio/*/*.wav"))):
        wave = audio.read(path, may_be_silent=True)
        noise = np.random.default_rng(seed).standard_normal(len(wave), np.float32)
        level = np.sqrt(np.square(wave).mean()) * 10 ** (-snr_db / 20)
        soundfile.write(
            folder / path.name, (wave + level * noise).clip(-1, 1), audio.RATE, "PCM_16"
        )


def check_method(
    method: str, folder: Path, overrides: list[str], snrs: list[float]
) -> dict[str, list[Finding]]:
    def run(name: str, *own: str) -> Path:
        cli.main([f"pairs.limit={PAIRS}", *overrides, *own, f"output_dir={folder / name}"])
        return folder / name

    exact, fast = (
        run(precision, f"method={method}", f"precision={precision}", "audio.keep=all")
        for precision in ("fp32", "fast")
    )
    findings = {method: compare(exact, fast)}
    for snr in snrs:
        write_noisy(exact, noisy := folder / f"noisy-{snr:g}", snr)
        proxy = run(f"proxy-{snr:g}", "method=folder", f"method.path={noisy}", "audio.keep=0")
        title = f"{method}, with noise at {snr:g} dB as a proxy for the vocoder"
        findings[title] = check(Run.load(exact).scores, Run.load(proxy).scores, snr, speech=True)
    return findings


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--vocoder-snr", type=float, action="append", default=[], metavar="DB")
    args = parser.parse_intermixed_args()
    findings: dict[str, list[Finding]] = {}
    for method in ("statevc", "knnvc"):
        findings |= check_method(method, args.folder / method, args.overrides, args.vocoder_snr)
    for title, found in findings.items():
        print(f"{title}\n{show(found)}")
    sys.exit(not all(finding.passed for found in findings.values() for finding in found))


if __name__ == "__main__":
    main()
