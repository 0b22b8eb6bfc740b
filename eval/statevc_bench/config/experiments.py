"""From an experiment's config to its systems, and the tables and figures that show them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from statevc.io.errors import UserError
from statevc.io.wording import check_known
from statevc_bench.config.compose import Configs
from statevc_bench.config.own_class import is_own_class
from statevc_bench.config.systems import family, given_system, systems
from statevc_bench.corpora.base import Corpus
from statevc_bench.results.layout import Output, Part, Row, check_baselines
from statevc_bench.results.layout_file import Added, Asked, MethodRow, asked_outputs
from statevc_bench.scores.opinions import REAL_SPEECH
from statevc_bench.systems.system import System


class Experiment:
    def __init__(
        self,
        config: Mapping[str, Any],
        configs: Configs,
        corpus: Corpus,
        overrides: Mapping[str, str],
        given: Mapping[str, Any] | None,
    ) -> None:
        self._config, self._corpus, self._stack = config, corpus, config["stack"]["name"]
        self._method = cache(lambda name: configs.method(name, config["stack"]))
        self._debug = config["debug"]
        self._names = configs.options("method")
        self._chosen, self._given = overrides.get("method", configs.default_method()), given
        self._absent: defaultdict[str, dict[str, None]] = defaultdict(dict)  # labels, by reason
        self._spellings: dict[str, System] = {}
        self.systems: dict[str, System] = {}

        skip = config["skip"]
        self._skip = dict.fromkeys([skip] if isinstance(skip, str) else skip, False)  # whether met
        read = asked_outputs(config["experiment"], "experiment.")
        self.name, self.outputs, plots = config["experiment"].get("name", ""), list[Output](), []
        touched = any(key.split(".")[0] in ("method", "sweep") for key in overrides)
        if touched and given:
            raise UserError("evaluate takes systems, or method and sweep overrides, but not both")
        # The names by which a row can ask for the command line's method, or `evaluate`'s systems.
        chosen = {family(config["method"])} if "_target_" in config["method"] else set()
        self._own = set(given or chosen) - set(self._names)
        listed = {row.method for asked in read for part in asked.parts for row in part.rows}
        has_place = self._own and self._own <= listed
        if (touched or given) and not (has_place or any(asked.added for asked in read)):
            raise UserError(
                f"experiment={self.name} has fixed systems: it takes no method or sweep"
            )
        outputs = [self._output(asked) for asked in read]
        unmet = (name for name, met in self._skip.items() if not met)
        check_known(f"skip: experiment={self.name} has no row", unmet, self.systems)
        alone = not self.systems
        for output, added in zip(outputs, (asked.added for asked in read), strict=True):
            parts = list(output.parts)
            if added and (touched or given or not parts):
                rows = self._rows(self._added(added, alone))
                present = {row.system for row in output.rows}
                title = family(config["method"]) if added.title is None else added.title
                if new := [row for row in rows if row.system not in present]:
                    parts.append(Part(new, title))
                if output.kind == "table" and len(rows) > 1 and self.systems[rows[0].system].swept:
                    plots = [Output("sweep", "sweep", "The sweep", [Part(rows)])]
            if not parts:
                raise UserError(f"experiment.outputs.{output.name}: has no system for this run")
            self.outputs.append(replace(output, parts=parts))
        self.outputs += plots
        check_baselines(self.outputs, self.systems)
        self.left_out = [f"Left out: {' and '.join(n)} ({why})." for why, n in self._absent.items()]

    def _output(self, asked: Asked) -> Output:
        """The output with the rows that it lists."""
        parts, absent = [], []
        for part in asked.parts:
            rows = []
            for row in part.rows:
                rows += (found := self._listed(row))
                absent += [row.method] if len(found) < len(row.points) else []
            parts += [Part(rows, part.title, part.latex)] if rows else []
        return replace(asked.output, parts=parts, absent=absent)

    def _rows(self, members: list[System], listed: MethodRow | None = None) -> list[Row]:
        for system in members:
            if system.name in REAL_SPEECH and system.builtin != system.name.title():
                raise UserError(f"{system.name} is the name of an anchor; give the system another")
            first = self._spellings.setdefault(system.name.casefold(), system)  # names are folders
            self.systems.setdefault(system.name, system)
            if (first.name, first.method) != (system.name, system.method):
                raise UserError(f"two systems are called {system.name}; set method.name")
        return [(listed.row if listed else Row)(s.name, s.label) for s in members]

    def _listed(self, row: MethodRow) -> list[Row]:
        if row.method in self._own:
            members = self._added(Added(sweep=row.sweep), alone=False)
            return self._rows([s for s in members if not self._given or s.name == row.method], row)
        own = self._method(row.method)
        if own.get("needs_stack", self._stack) != self._stack:
            self._absent[f"{own['needs_stack']} stack only"][own["label"]] = None
            self._skip.pop(row.method, None)
        elif row.method == "target" and not self._corpus.has_held_out_speech:
            self._absent["a list of pairs has none"][own["label"]] = None
            self._skip.pop(row.method, None)
        else:
            members = systems(
                own, self._standard(row.method), row.sweep, name_changes=True, debug=self._debug
            )
            kept = [system for system in members if not self._skips(row, system)]
            return self._rows(kept, row)
        return []

    def _skips(self, row: MethodRow, system: System) -> bool:
        met = self._skip.keys() & {row.method, system.name}
        self._skip |= dict.fromkeys(met, True)
        if met:
            self._absent["skipped on request"][row.label or system.label] = None
        return bool(met)

    def _added(self, added: Added, alone: bool) -> list[System]:
        """The systems given to `evaluate`; or the chosen method, on both its sweeps."""
        if self._given:
            if added.sweep:
                raise UserError(f"experiment={self.name} sweeps a method: give method=... instead")
            return [
                given_system(name, self._config_of(own), self._debug)
                for name, own in self._given.items()
            ]
        sweep = added.sweep | {k: v for k, v in self._config["sweep"].items() if v is not None}
        own, standard = self._usable(self._config["method"]), self._standard(self._chosen)
        return systems(own, standard, sweep, name_changes=not alone, debug=self._debug)

    def _config_of(self, given: Any) -> Any:
        """The config that a text stands for: a method's name, or a class."""
        if not isinstance(given, str):
            return given
        return {"_target_": given} if is_own_class(given) else self._usable(self._method(given))

    def _usable(self, own: dict[str, Any]) -> dict[str, Any]:
        if own.get("needs_stack", self._stack) != self._stack:
            raise UserError(f"method={own['name']} needs stack={own['needs_stack']}")
        return own

    def _standard(self, method: str) -> dict[str, Any]:
        """The config from which a name counts changes, so that a copy has not its original's."""
        own = self._method(method)
        original = self._method(own["name"]) if own.get("name") in self._names else own
        return original if original["_target_"] == own["_target_"] else own
