"""The format of a run's files, and how older ones are read. Their files are never rewritten."""

from typing import Any

FORMAT = 2
# Format 1 named a method by its config.
_BUILTINS = {
    **{"statevc": "StateVC", "separate_gmms": "SeparateGmms", "knnvc": "KnnVC", "kdot": "KDot"},
    **{"linearvc": "LinearVC", "mklvc": "MklVC", "sslgmmvc": "SslGmmVC", "uscf": "UscfFit"},
    **{"freevc": "FreeVC", "freevc_s": "FreeVCS", "folder": "Folder"},
    **{"source": "Source", "target": "Target", "resynthesis": "Resynthesis"},
}
_USCF_RANK = 75


def upgraded(record: dict[str, Any]) -> dict[str, Any]:
    """Return run.json as today's format has it."""
    if record["format"] == FORMAT:
        return record
    names = {system["variant"]: system["name"] for system in reversed(record["systems"])}
    return record | {
        "format": FORMAT,
        "systems": [_system(dict(system)) for system in record["systems"]],
        "outputs": [o | {"baseline": names.get(o["baseline"], "")} for o in record["outputs"]],
    }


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
