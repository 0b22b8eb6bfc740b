"""From a command line to plain dictionaries, with errors that name the valid choices."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, ValueType
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from statevc.io.errors import UserError
from statevc.io.wording import unknown
from statevc_bench.results.layout_file import SUFFIXES, read_layout

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL, _IN_CHECKOUT = _PACKAGE / "configs", _PACKAGE.parents[1] / "configs"
CONFIGS = _IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT
GROUPS = ("experiment", "method", "stack", "data", "judge", "launcher")
# Their values are text as typed. Hydra's grammar would stop at `=`, `,` or `é`, and read
# 2024_01 as a number.
LITERAL = re.compile(
    r"\+*(\w+_dir|data\.(root|path)|compare_to|condition\.noise"
    r"|method\.(path|name|label|_target_|run|python|revision|working_dir))"
)
_LAYOUT = re.compile(
    rf"""experiment=.+({"|".join(map(re.escape, SUFFIXES))})['"]?""", re.IGNORECASE
)
# A user's config of a class or a command takes these without listing them.
_ALWAYS_THERE = re.compile(r"\+*method\.(python|revision|working_dir|time_limit)")


@contextmanager
def _reworded() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise UserError(f"this run needs {error.full_key}=...") from None
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(str(error).strip().splitlines()[0]) from None
    except yaml.YAMLError as error:
        raise UserError(" ".join(str(error).split())) from None


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Set aside the caller's Hydra, of which a process can have only one."""
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = theirs


def _parse(argument: str) -> Override:
    key, equals, value = argument.partition("=")
    if not equals:
        raise UserError(f"{argument}: should be key=value")
    if key.lstrip("+").startswith("hydra"):
        raise UserError(
            f"{key}: Hydra's own settings have no effect here; use output_dir or launcher"
        )
    if key.startswith("~"):
        raise UserError(f"{argument}: keys can't be deleted; give the key another value")
    if key.lstrip("+") in GROUPS:  # every group has a default, so Hydra would refuse to add one
        argument = argument.lstrip("+")
    if _ALWAYS_THERE.fullmatch(key):
        key = f"++{key.lstrip('+')}"
        argument = f"{key}={value}"
    is_literal = LITERAL.fullmatch(key) or _LAYOUT.fullmatch(argument)
    if is_literal and value != "null" and value[:1] not in ("'", '"'):
        argument = f"{key}={QuotedString(value, Quote.single).with_quotes()}"
    try:
        return OverridesParser.create().parse_overrides([argument])[0]
    except HydraException:
        raise UserError(
            f"{argument}: is not Hydra's key=value; "
            "write a list as [0,1], and text as \"key='a b'\""
        ) from None


def expand(arguments: Sequence[str], multirun: bool) -> list[list[str]]:
    """Return each run's overrides: one run, or with `-m` the grid of the comma-separated values."""
    choices = []
    for override in map(_parse, arguments):
        line = str(override.input_line)
        if not override.is_sweep_override():
            choices.append([line])
            continue
        key = line.partition("=")[0]
        if override.value_type in (ValueType.GLOB_CHOICE_SWEEP, ValueType.INTERVAL_SWEEP):
            raise UserError(f"{line}: list the values, as {key}=a,b")
        values = list(override.sweep_string_iterator())
        if not multirun:
            as_list = "" if key in GROUPS else f"write {key}=[{','.join(values)}] for one run, or "
            raise UserError(f"{line}: {as_list}add -m for a run each")
        choices.append([f"{key}={value}" for value in values])
    return [list(run) for run in itertools.product(*choices)]


class Configs:
    """The shipped configs, and those in a user's folder."""

    def __init__(self, user_dir: Path | None = None) -> None:
        if user_dir and not user_dir.is_dir():
            raise UserError(f"--config-dir {user_dir}: no such folder")
        self.user_dir = user_dir
        self._folders = [CONFIGS, *([user_dir.resolve()] if user_dir else [])]
        for own in user_dir.glob("*/*.yaml") if user_dir and user_dir.resolve() != CONFIGS else ():
            if (CONFIGS / own.parent.name / own.name).exists():  # Hydra would silently take ours
                raise UserError(f"{own}: a shipped config has this name; give yours another")

    def options(self, group: str) -> list[str]:
        return sorted({p.stem for folder in self._folders for p in (folder / group).glob("*.yaml")})

    def default_method(self) -> str:
        groups = yaml.safe_load((CONFIGS / "config.yaml").read_bytes())["defaults"]
        return next(str(own["method"]) for own in groups if "method" in own)

    def _compose(self, name: str, overrides: Sequence[str]) -> DictConfig:
        urls = (QuotedString(f"file://{f}", Quote.single).with_quotes() for f in self._folders[1:])
        search = [f"hydra.searchpath=[{url}]" for url in urls]
        with _own_hydra(), initialize_config_dir(str(CONFIGS), version_base="1.3"):
            return compose(name, [*search, *overrides])

    def run(self, overrides: Sequence[str]) -> dict[str, Any]:
        """Compose one run's config. A layout file is read apart: its LaTeX may hold `${`."""
        layouts = [line for line in overrides if _LAYOUT.fullmatch(line)]
        config = self._run([line for line in overrides if line not in layouts])
        if layouts:
            path = Path(layouts[-1].partition("=")[2].strip("'\"")).expanduser()
            config["experiment"] = read_layout(path)
        return config

    def _run(self, overrides: Sequence[str]) -> dict[str, Any]:
        parsed = [(line, *line.split("=", 1)) for line in overrides]
        groups = [(line, key, value) for line, key, value in parsed if key in GROUPS]
        for line, group, value in groups:
            if value not in self.options(group):
                raise unknown(f"{line}: no such {group}", value, self.options(group))
        with _reworded():
            try:
                config = self._compose("config", overrides)
            except HydraException:
                defaults = OmegaConf.to_container(self._compose("config", [g[0] for g in groups]))
                for _, key, _ in parsed:
                    _check_key(key, defaults)
                raise
            return _plain(config)

    def as_yaml(self, overrides: Sequence[str]) -> str:
        return OmegaConf.to_yaml(self.run(overrides))

    def method(self, name: str, stack: dict[str, Any]) -> dict[str, Any]:
        """Return a method's config as shipped, with the settings that it takes from the stack."""
        if name not in self.options("method"):
            raise unknown(f"method={name}: no such method", name, self.options("method"))
        with _reworded():
            method = self._compose("one_method", [f"method={name}"]).method
            if "_target_" not in method.keys():  # noqa: SIM118  # `in` would skip a value of ???
                raise UserError(f"method/{name}.yaml: needs _target_, as path/to/file.py:Class")
            config = OmegaConf.create({"stack": stack, "method": method})
            return cast(dict[str, Any], OmegaConf.to_container(config.method, resolve=True))


def _plain(config: DictConfig) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def _check_key(key: str, node: Any) -> None:
    if key.startswith("+"):
        return
    prefix = ""
    for part in key.split("."):
        valid = [k for k in node if not k.startswith("_")] if isinstance(node, dict) else []
        if not isinstance(node, dict) or part not in node:
            if prefix in ("data.", "launcher.") and (having := _options_with(key)):
                raise UserError(f"{key} needs {prefix[:-1]}={' or '.join(having)}")
            takes_any = prefix in ("sweep.", "method.")
            hint = f" (for another setting of the method, write +{key})" if takes_any else ""
            raise unknown(f"{key}: no such key{hint}", prefix + part, (prefix + k for k in valid))
        node, prefix = node[part], f"{prefix}{part}."


def _options_with(key: str) -> list[str]:
    """The shipped options that have a key of their group: for `launcher.workers`, say."""
    group, _, name = key.partition(".")
    files = sorted((CONFIGS / group).glob("*.yaml"))
    return [file.stem for file in files if name in yaml.safe_load(file.read_bytes())]
