"""The format of a run's files, and how older ones are read. Their files are never rewritten."""

from pathlib import Path
from typing import Any

import pandas as pd

from statevc_bench.results.privacy import shareable, without_paths

FORMAT = 2
_STACKS = {("WavLMHifiGan", "XVector"): "paper", ("World", "Ge2e"): "embedded"}
# Format 1 named a method by its config.
_BUILTINS = {
    **{"statevc": "StateVC", "separate_gmms": "SeparateGmms", "knnvc": "KnnVC", "kdot": "KDot"},
    **{"linearvc": "LinearVC", "mklvc": "MklVC", "sslgmmvc": "SslGmmVC", "uscf": "UscfFit"},
    **{"freevc": "FreeVC", "freevc_s": "FreeVCS", "folder": "Folder"},
    **{"source": "Source", "target": "Target", "resynthesis": "Resynthesis"},
}
_USCF_RANK = 75


def stack_name(name: str, backbone: str, speaker_judge: str) -> str:
    """A stack is called `paper` or `embedded` only if it has that stack's classes."""
    if (backbone, speaker_judge) in _STACKS:
        return _STACKS[backbone, speaker_judge]
    return "custom" if name.lower() in _STACKS.values() else name


def from_format_1(
    record: dict[str, Any], pairs: pd.DataFrame, scores: pd.DataFrame
) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """Return run.json, pairs.tsv, scores.csv and local.json as format 2 has them."""
    ids = dict(zip(pairs["source_path"], pairs["source"], strict=True))
    pairs["target"] = [path and ids.get(path, Path(path).stem) for path in pairs["target_path"]]
    pairs["name"], paths = pairs["source"] + "_to_" + pairs["reference"], dict[str, str]()
    for role in ("target", "source", "reference"):
        paths.update(zip(pairs[role], pairs.pop(f"{role}_path"), strict=True))
        pairs[f"{role}_fingerprint"] = ""
    scores = scores.assign(audio="", precision="", error=scores["error"].map(without_paths))
    local = {"overrides": record["overrides"], "config_dir": record["config_dir"], "paths": paths}

    names = {system["variant"]: system["name"] for system in reversed(record["systems"])}
    backbone = record["config"]["stack"]["backbone"]["_target_"].rpartition(".")[2]
    record = record | {
        "format": FORMAT,
        "stack": stack_name(record["stack"], backbone, record["judges"]["sim"]["judge"]),
        "systems": [_system(dict(system)) for system in record["systems"]],
        "outputs": [o | {"baseline": names.get(o["baseline"], "")} for o in record["outputs"]],
    }
    record.pop("files", None)
    return shareable(record), pairs, scores, local


def _system(system: dict[str, Any]) -> dict[str, Any]:
    """Format 1's `variant` is a config's name, then `_<setting>=<value>` for each change."""
    family, variant, settings = system.pop("family"), system.pop("variant"), system["settings"]
    changes = {key: value for key, value in settings.items() if f"_{key}=" in variant}
    config = variant.partition(f"_{min(changes)}=")[0] if changes else variant
    if config == "uscf" and settings["rank"] != _USCF_RANK:
        changes["rank"] = settings["rank"]
    # Where the two differ, another method may have run under this one's config.
    if config not in _BUILTINS or _BUILTINS.get(family, _BUILTINS[config]) != _BUILTINS[config]:
        return system
    return system | {"builtin": _BUILTINS[config], "changes": changes}
