"""From an experiment's layout to its systems and outputs."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from statevc.io.errors import UserError
from statevc_bench.config.compose import Configs
from statevc_bench.config.layout import Layout, OutputSpec, PartSpec
from statevc_bench.config.objects import build
from statevc_bench.config.systems import systems
from statevc_bench.corpora.base import Corpus
from statevc_bench.systems.system import Experiment, Output, Part, Row, System


class _Cast:
    """The systems of an experiment, gathered as its parts are made."""

    def __init__(self, config: Mapping[str, Any], configs: Configs, corpus: Corpus) -> None:
        self._config, self._corpus, self._stack = config, corpus, config["stack"]["name"]
        self._method = cache(lambda name: configs.method(name, config["stack"]))
        self._names = configs.options("method")
        self.systems: dict[str, System] = {}
        self.left_out: dict[str, str] = {}  # the reason, by label

    def rows(self, members: list[System], label: str | None = None) -> list[Row]:
        for system in members:
            if self.systems.setdefault(system.name, system).method != system.method:
                raise UserError(f"two systems are called {system.name}; set method.name")
        return [Row(system.name, label or system.label) for system in members]

    def listed(self, spec: PartSpec) -> Part:
        rows = []
        for row in spec.rows:
            own = self._method(row.method)
            if own.get("needs_stack", self._stack) != self._stack:
                self.left_out[own["label"]] = f"{own['needs_stack']} stack only"
            elif row.method == "target" and not self._corpus.has_held_out_speech:
                self.left_out[own["label"]] = "a list of pairs has none"
            else:
                members = systems(own, self._standard(row.method), row.sweep, name_changes=True)
                rows += self.rows(members, row.label)
        return Part(spec.title, rows)

    def chosen(self, method: str, sweep: Mapping[str, Any], alone: bool) -> list[System]:
        """The command line's method, on its own sweep and then on `sweep`."""
        own = self._config["method"]
        if own.get("needs_stack", self._stack) != self._stack:
            raise UserError(f"method={method} needs stack={own['needs_stack']}")
        sweep = {**sweep, **{k: v for k, v in self._config["sweep"].items() if v is not None}}
        return systems(own, self._standard(method), sweep, name_changes=not alone)

    def _standard(self, method: str) -> dict[str, Any]:
        """The config from which changes are counted, so that a copy can't pass for its original."""
        own = self._method(method)
        if own.get("name") not in self._names:
            return own
        original = self._method(own["name"])
        return original if original["_target_"] == own["_target_"] else own | {"name": None}


def make_experiment(
    config: Mapping[str, Any], configs: Configs, corpus: Corpus, method: str, method_given: bool
) -> Experiment:
    """`method` names the chosen method's config; `method_given` says if the user touched it."""
    layout: Layout = build(Layout, config["experiment"], "experiment.")
    specs, cast = layout.outputs, _Cast(config, configs, corpus)
    if method_given and not any(spec.added for spec in specs.values()):
        raise UserError(f"experiment={layout.name} has fixed systems: it takes no method or sweep")
    parts = {name: [cast.listed(part) for part in spec.parts] for name, spec in specs.items()}
    alone, plots = not any(parts.values()), []
    for name, spec in specs.items():
        if spec.added and (method_given or not spec.parts):
            members = cast.chosen(method, spec.added.sweep, alone)
            rows = cast.rows(members)
            present = {row.system for part in parts[name] for row in part.rows}
            title = members[0].family if spec.added.title is None else spec.added.title
            parts[name].append(Part(title, [row for row in rows if row.system not in present]))
            if spec.kind == "table" and len(members) > 1:
                plots = [Output("sweep", "sweep", "The sweep", [Part("", rows)])]
    outputs = [_output(name, spec, parts[name]) for name, spec in specs.items()]
    notes = [
        f"Left out: {' and '.join(n for n, own in cast.left_out.items() if own == why)} ({why})."
        for why in dict.fromkeys(cast.left_out.values())
    ]
    return Experiment(layout.name, list(cast.systems.values()), outputs + plots, notes)


def _output(name: str, spec: OutputSpec, parts: list[Part]) -> Output:
    if not (parts := [part for part in parts if part.rows]):
        raise UserError(f"experiment.outputs.{name}: this run can have none of its systems")
    return Output(
        name, spec.kind, spec.caption, parts, spec.baseline, spec.rank_within_parts, spec.listeners
    )
