"""Keys of statevc.bib, by the class that ran."""

import re
from pathlib import Path

BIBLIOGRAPHY = Path(__file__).with_name("statevc.bib")
METHODS = {
    "StateVC": "qu_statevc",
    "KnnVC": "baas2023knnvc",
    "LinearVC": "kamper2025linearvc",
    "MklVC": "lobashev2025mklvc",
    "KDot": "selitskiy2025kdot",
    "UscfFit": "xinyuan2026uscf",
    "SslGmmVC": "tanabu2026sslgmmvc",
    "FreeVC": "li2023freevc",
    "FreeVCS": "li2023freevc",
}
_SPLITS = r"(dev|test)-(clean|other)|train-(clean-100|clean-360|other-500)"


def is_librispeech(corpus: str) -> bool:
    """From run.json's title. Another corpus in its layout has its name too, with another split."""
    return bool(re.fullmatch(f"LibriSpeech ({_SPLITS})", corpus))
