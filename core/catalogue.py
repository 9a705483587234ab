"""From a checker's name to the checker: the built-in entries, the user's tables, and plug-ins."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from vcheck.config import Config, parse_settings
from vcheck.custom import adopt, load_from_file
from vcheck.engine.combined import leaves
from vcheck.entries import built_in
from vcheck.manifests.checker import BaseChecker, Checker
from vcheck.manifests.errors import ConfigError, suggestion
from vcheck.manifests.shapes import imported

if TYPE_CHECKING:
    from vcheck.clients.transport import Transport

PLUGIN_GROUP = "vcheck.checkers"
DEVICES = ("auto", "cuda", "cpu")
PRIVATE_KEYS = ("base_url", "project", "guardrail_id")

_WITH_READING = re.compile(r"(.+):(direct|zero-shot|few-shot)")

CheckerSpec = str | Checker | Callable[..., Any]


class CommonSettings(msgspec.Struct, kw_only=True):
    """The keys of a table that are not its type's own."""

    type: str
    datasets: list[str] | None = None
    variant_of: str | None = None


class Catalogue:
    def __init__(
        self,
        config: Config,
        config_file: Path,
        *,
        device: str = "auto",
        concurrency: int | None = None,
        budget: float | None = None,
    ) -> None:
        if budget is not None and not 0 <= budget < math.inf:
            raise ConfigError("the budget must be a number of dollars, 0 or more.")
        if device not in DEVICES:
            raise ConfigError(f"there is no device '{device}'. {suggestion(device, DEVICES)}")
        self._config = config
        self._config_file = config_file
        self.device = device
        self.concurrency = concurrency
        self._budget = budget
        self.transport: Transport | None = None
        """Made when the first remote checker is."""
        self.origins: dict[BaseChecker, Any] = {}
        """What each of the user's own checkers was made from: an object, or a file and a name in it."""
        self._shared: dict[str, BaseChecker | None] = {}
        # A slip in a table is reported now, not on the night that table is first used.
        for name in config.checkers:
            self._settings(name)

    @property
    def names(self) -> list[str]:
        return list({**built_in().checkers, **self._config.checkers})

    @property
    def prefixes(self) -> list[str]:
        return list(built_in().prefixes)

    @property
    def default_readers(self) -> list[str]:
        """The configured default checkers, less the baselines, which only count words."""
        return [name for name in self._config.default if self.shared(name).family != "baseline"]

    def override(self, name: str, keys: Mapping[str, Any]) -> None:
        """Lay flags over a checker's table. Another model leaves the table's revision behind."""
        if keys and self.table(name):
            own = self._config.checkers.setdefault(name, {})
            own |= {"revision": None, **keys} if "model" in keys else keys

    def kind(self, name: str) -> str:
        known = built_in().types.get(self.table(name)["type"])
        return known.kind if known else "plug-in"

    def table(self, name: str, _variants: Sequence[str] = ()) -> dict[str, Any]:
        """The user's table, laid over the built-in entry, laid over the checker it is a variant of."""
        if name not in self._config.checkers and (match := _WITH_READING.fullmatch(name)):
            # A limit that suits a one-line verdict leaves no room for reasoning.
            table = {key: value for key, value in self.table(match[1]).items() if key != "max_output_tokens"}
            known = built_in().types.get(table.get("type", ""))
            if table and not (known and known.kind == "judge"):
                raise ConfigError(f"only a chat judge can be read as {match[2]}, and '{match[1]}' is none.")
            return table and table | {"read": match[2]}
        prefix, _, model = name.partition("/")
        entry, own = built_in().checkers.get(name, {}), self._config.checkers.get(name, {})
        if model and prefix in built_in().prefixes:
            entry = built_in().prefixes[prefix] | {"model": model}
        if base := (entry | own).get("variant_of"):
            if (
                base in (name, *_variants)
                or not isinstance(base, str)
                or not self.table(base, (name, *_variants))
            ):
                raise ConfigError(f"{self._where(name)}: `variant_of` must name another checker.")
            entry = self.table(base, (name, *_variants)) | entry
        if own.get("type", entry.get("type")) != entry.get("type"):
            return dict(own)
        table = entry | own
        if "base_url" in own and "api_key_env" not in own and not _is_loopback(own["base_url"], name):
            table.pop("api_key_env", None)  # a key that was named for one host is not for another
        return table

    def shareable_table(self, name: str) -> dict[str, Any]:
        """What `run.json` may say of a checker. An address can hold a key, and a plug-in's table anything."""
        table = self.table(name)
        known = table.get("type") in built_in().types
        return {
            key: value
            for key, value in table.items()
            if known and key not in PRIVATE_KEYS and not key.endswith("_file")
        }

    def build_all(self, specs: Sequence[CheckerSpec]) -> list[BaseChecker]:
        """The checkers asked for, or else the configured default ones."""
        specs = specs or self._config.default
        checkers = [self.shared(spec) for position, spec in enumerate(specs) if spec not in specs[:position]]
        if not checkers:
            raise ConfigError(f"`default` in {self._config_file} is empty. Name a checker there or with -c.")
        names = [checker.name.casefold() for checker in dict.fromkeys([*checkers, *leaves(checkers)])]
        if clash := next((name for name in names if names.count(name) > 1), None):
            raise ConfigError(f"two checkers are both called '{clash}'. Rename one.")
        return checkers

    def shared(self, spec: CheckerSpec) -> BaseChecker:
        """The one checker of this name, however many saved checkers have it as a member."""
        if not isinstance(spec, str):
            return self.build(spec)
        if spec not in self._shared:
            self._shared[spec] = None
            self._shared[spec] = self.build(spec)
        if (checker := self._shared[spec]) is None:
            raise ConfigError(f"{spec} is a member of itself. Save each checker under a name of its own.")
        return checker

    def build(self, spec: CheckerSpec) -> BaseChecker:
        if not isinstance(spec, str):
            checker = adopt(spec, concurrency=self.concurrency)
            self.origins[checker] = spec
            return checker
        if spec.startswith(imported.PREFIX):
            return imported.ImportedChecker.from_spec(spec)
        # A file named in the configuration lies beside it; one named on the command line does not.
        folder = self._config_file.parent if spec in self._config.default else Path()
        if spec not in self._config.checkers and spec.endswith(".json"):
            from vcheck.decisions.saved import SavedChecker

            return SavedChecker(folder / spec, partial(self._member, (folder / spec).parent))
        if spec not in self._config.checkers and (match := re.fullmatch(r"(.+\.py)(?::(\w+))?", spec)):
            origin = folder / match[1], match[2] or "check"
            checker = load_from_file(*origin, concurrency=self.concurrency)
            self.origins[checker] = origin
            return checker
        if not self.table(spec):
            known = [*self.names, *(f"{prefix}/MODEL" for prefix in self.prefixes)]
            raise ConfigError(f"there is no checker '{spec}'. {suggestion(spec, known)}")
        common, settings = self._settings(spec)
        checker = self._construct(spec, common.type, settings)
        checker.datasets, checker.variant_of = common.datasets, common.variant_of
        checker.kind = self.kind(spec)
        return checker

    def _member(self, folder: Path, spec: str) -> BaseChecker:
        """A member that is a file is looked for beside the saved checker, then in the working directory."""
        file = re.match(r".+\.(py|json)(?=:|$)", spec)
        return self.shared(str(folder / spec) if file and (folder / file[0]).exists() else spec)

    def _construct(self, name: str, type_name: str, settings: Any) -> BaseChecker:
        known = built_in().types.get(type_name)
        if known is None:
            return adopt(self._plugins[type_name].load()(name, settings), concurrency=self.concurrency)
        build: Callable[..., BaseChecker] = known.load()
        if known.kind == "baseline":
            return build(name)
        if known.kind == "local":
            if facts := built_in().models.get(settings.model):
                settings.revision = settings.revision or facts.revision
            elif (beside_config := self._config_file.parent / settings.model).exists():
                settings.model = str(beside_config)
            return build(name, settings, self.device)
        settings.concurrency = self.concurrency or settings.concurrency
        return build(name, settings, self._shared_transport())

    def _settings(self, name: str) -> tuple[CommonSettings, Any]:
        own, where = self.table(name), self._where(name)
        if "type" not in own:
            raise ConfigError(f'{where}: `type` is missing. Add one, such as type = "openai".')
        shared = {key: own.pop(key) for key in CommonSettings.__struct_fields__ if key in own}
        common = parse_settings(shared, CommonSettings, where)
        if known := built_in().types.get(common.type):
            for key, value in own.items():
                if key.endswith("_file") and isinstance(value, str):
                    own[key] = str(self._config_file.parent / Path(value).expanduser())
            kind = known.load(known.settings) if known.settings else _NoSettings
            return common, parse_settings(own, kind, where, also=CommonSettings.__struct_fields__)
        if common.type not in self._plugins:
            advice = suggestion(common.type, {*built_in().types, *self._plugins})
            raise ConfigError(f"{where}: unknown type '{common.type}'. {advice}")
        return common, own

    def _where(self, name: str) -> str:
        return f"{self._config_file}, [checkers.{name}]"

    @cached_property
    def _plugins(self) -> Mapping[str, Any]:
        from importlib.metadata import entry_points

        return {entry.name: entry for entry in entry_points(group=PLUGIN_GROUP)}

    def _shared_transport(self) -> "Transport":
        from vcheck.clients.transport import Transport

        self.transport = self.transport or Transport(self._config.allowed_hosts, self._budget)
        return self.transport


class _NoSettings(msgspec.Struct):
    pass


def _is_loopback(address: Any, checker: str) -> bool:
    from vcheck.clients.network import is_loopback, parse_url

    return is_loopback(parse_url(str(address), checker))
