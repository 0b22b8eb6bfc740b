"""Which of a system's pairs are its worst. The run keeps their audio, and the report plays it."""

import pandas as pd

WORST_PER_SYSTEM = 3


def worst_pairs(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each system's rows of scores.csv with the highest WER and the lowest SIM, worst first."""
    finished = scores[scores["error"] == ""]
    wrong = finished[finished["wer"] > 0]
    ordered = {
        "wer": wrong.sort_values(["wer", "word_errors"], ascending=False, kind="stable"),
        "sim": finished.sort_values("sim", kind="stable"),
    }
    return {by: rows.groupby("system").head(WORST_PER_SYSTEM) for by, rows in ordered.items()}
