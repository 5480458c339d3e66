"""The settings: civiclake.toml, overridden by environment variables."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli

from catalog_layout.schema.declarations import Tributary
from civiclake.errors import SettingsError
from civiclake.settings.faults import faults, strays_among_dagsters
from hospital_lakehouse.intake.publishers import Publisher, PublisherId
from hospital_lakehouse.market.plans.overrides import PlanClass, PlanName
from hospital_lakehouse.options import DEFAULT_MAX_REJECTED, EngineSettings, LoadOptions
from openarg_assets.cleanup.policy import CleanupPolicy
from openarg_assets.harvest.options import ResourcePattern, ResourceTable, SizeCaps
from openarg_assets.portals.portal import Portal, PortalId


def _text(pattern: str, rule: str) -> msgspec.Meta:
    """`rule` is what the user is told in place of the pattern."""
    return msgspec.Meta(pattern=pattern, description=rule)


_ESCAPE = r"(?i:%(?!00)[0-7][0-9a-f]|%[c-f][0-9a-f](%[89ab][0-9a-f])+)"  # one UTF-8 character
_HOST = r"(\[[^\]]*\]|[^@/?:,\[]*)(:\d*)?"
# What follows `://`. A client that cannot parse it quotes the password in its error.
_SERVER = (
    rf"(?=([^%]|{_ESCAPE})*$)"
    r"([^@/\s]*@)?"  # user and password
    rf"{_HOST}(,{_HOST})*"
    r"(/[^@?]*)?(\?.*)?$"  # database and options
)
_POSTGRES = rf"postgres(ql)?(\+\w+)?://{_SERVER}"
_ENCODED = "with any %, @, / or space in its password written as %25, %40, %2F or %20"

PostgresUrl = Annotated[str, _text(f"^{_POSTGRES}", f"must start with postgresql://, {_ENCODED}")]
BrokerUrl = Annotated[
    str, _text(f"^rediss?://{_SERVER}", f"must start with redis:// or rediss://, {_ENCODED}")
]
FilesAddress = Annotated[str, _text(r"^(s3://[^/]|(?!.*://).)", "must be a folder or s3://bucket")]
CatalogAddress = Annotated[
    str,
    _text(
        f"^(sqlite$|glue$|postgres$|{_POSTGRES})",
        f"must be sqlite, postgres, glue or a postgresql:// URL, {_ENCODED}",
    ),
]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    postgres_url: PostgresUrl | None = None
    dagster_postgres_url: PostgresUrl | None = None
    broker_url: BrokerUrl | None = None
    dagster: dict[str, Any] = {}
    run_history_days: Annotated[float, msgspec.Meta(ge=0, le=36_500)] | None = None
    files: FilesAddress = "files"
    catalog: CatalogAddress = "sqlite"
    iceberg: bool = False
    iceberg_keep_days: Annotated[float, msgspec.Meta(ge=0, le=36_500)] = 7
    max_rejected: Annotated[float, msgspec.Meta(ge=0, le=1)] = DEFAULT_MAX_REJECTED
    memory_limit: str | None = None
    threads: Annotated[int, msgspec.Meta(ge=1)] | None = None
    hospitals: dict[PublisherId, Publisher] = {}
    payers: dict[str, list[str]] = {}
    plan_classes: dict[PlanClass, list[str | PlanName]] = {}
    service_mix: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e15)]] = {}
    use_raw_layer: bool = True
    cleanup: CleanupPolicy = CleanupPolicy()
    portals: dict[PortalId, Portal] = {}
    resources: dict[ResourcePattern, ResourceTable] = {}
    size_caps: SizeCaps = SizeCaps()
    tributaries: dict[str, Tributary] = {}

    def load_options(self, publisher_id: str, **stated: Any) -> LoadOptions:
        """For hospital files. What is `stated`, and not None, overrides `[hospitals.<id>]`."""
        own = self.hospitals.get(publisher_id, Publisher())
        max_rejected = self.max_rejected if own.max_rejected is None else own.max_rejected
        settings: dict[str, Any] = {
            "default_max_rejected": max_rejected,
            "encoding": own.encoding,
            "engine": EngineSettings(self.memory_limit, self.threads),
        }
        return LoadOptions(**settings | {k: v for k, v in stated.items() if v is not None})


# Each variable, and the setting that it overrides. A dot leads into a table.
VARIABLES = {
    "CIVICLAKE_POSTGRES_URL": "postgres_url",
    "CIVICLAKE_DAGSTER_POSTGRES_URL": "dagster_postgres_url",
    "CIVICLAKE_BROKER_URL": "broker_url",
    "CIVICLAKE_FILES": "files",
    "CIVICLAKE_CATALOG": "catalog",
    "CIVICLAKE_MAX_REJECTED": "max_rejected",
    "CIVICLAKE_MEMORY_LIMIT": "memory_limit",
    "CIVICLAKE_THREADS": "threads",
    "OPENARG_USE_RAW_LAYER": "use_raw_layer",
    "OPENARG_MAX_DOWNLOAD_ZIP_BYTES": "size_caps.zip",
    "OPENARG_MAX_DOWNLOAD_XLSX_BYTES": "size_caps.xlsx",
    "OPENARG_MAX_DOWNLOAD_XLS_BYTES": "size_caps.xls",
    "OPENARG_MAX_DOWNLOAD_CSV_BYTES": "size_caps.csv",
    "OPENARG_MAX_DOWNLOAD_JSON_BYTES": "size_caps.json",
    "OPENARG_MAX_DOWNLOAD_BYTES": "size_caps.other",
    "OPENARG_MAX_UNPACKED_BYTES": "size_caps.unpacked",
    "OPENARG_HEAVY_ROUTE_BYTES": "size_caps.heavy",
}


def load_settings(path: Path, environment: Mapping[str, str]) -> Settings:
    """Read `path`, which need not exist, and apply the variables that are set and not empty."""
    given = tuple((name, value) for name in VARIABLES if (value := environment.get(name)))
    return _settings_of(read_settings_text(path), path, given)


@lru_cache(maxsize=4)
def _settings_of(text: str, path: Path, variables: tuple[tuple[str, str], ...]) -> Settings:
    """Sensors read the file at each tick, and it may list thousands of hospitals."""
    document = parse_toml(text, path)
    for variable, value in variables:
        alone: dict[str, Any] = {}
        _override(alone, VARIABLES[variable], value)
        check_settings(alone, variable)
        _override(document, VARIABLES[variable], value)
    return check_settings(document, path)


def read_settings_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from error


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from error


def check_settings(document: dict[str, Any], source: Path | str) -> Settings:
    top_level = Settings.__struct_fields__
    try:
        settings = msgspec.convert(document, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{source}: {next(faults(document, Settings, top_level))}") from error
    if stray := next(strays_among_dagsters(settings.dagster, top_level), None):
        raise SettingsError(f"{source}: {stray}")
    return settings


def _override(document: dict[str, Any], setting: str, value: str) -> None:
    name, _, rest = setting.partition(".")
    if not rest:
        document[name] = value
    elif isinstance(table := document.setdefault(name, {}), dict):
        _override(table, rest, value)
