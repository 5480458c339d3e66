"""The home: the one folder that holds a lake, and the way to each of its stores."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from catalog_layout.storage.local import write_atomically
from civiclake.errors import CiviclakeError, PostgresError
from civiclake.settings.schema import Settings, load_settings

if TYPE_CHECKING:
    from catalog_layout.lake import Lake
    from civiclake.postgres.server import EmbeddedPostgres
    from hospital_lakehouse.market.plans.classify import PlanRules
    from hospital_lakehouse.market.settings import MarketSettings
    from openarg_assets.harvest.outcomes import Harvest
    from openarg_assets.portals.portal import Portal

HOME_VARIABLE = "CIVICLAKE_HOME"
DEFAULT_HOME = "lake"
DEMO_FOLDER = "demo"
DEMO_MARKER = ".demo"
POSTGRES_MARKER = ".has-postgres"
FORMAT_MARKER = ".format-version"
FORMAT_VERSION = 2


class Home:
    """Opening a home creates it. Nothing in it holds its path, so it can be moved or copied."""

    def __init__(self, path: Path, environment: Mapping[str, str] | None = None) -> None:
        """`environment` overrides the file. Without it, the home is cut off from all variables."""
        self.path = path.expanduser().absolute()
        self.settings_file = self.path / "civiclake.toml"
        self.marts = self.path / "marts"
        self.inbox = self.path / "inbox"
        self.scratch = self.path / "scratch"
        self.dagster = self.path / "dagster"
        self.warehouse = self.path / "warehouse.duckdb"
        self.report = self.path / "exports" / "report.html"
        self._check_format()
        self.is_demo = (self.path / DEMO_MARKER).exists()
        # Variables may name production's stores, which sample data must never reach.
        self._environment = {} if self.is_demo or environment is None else environment

    @classmethod
    def from_environment(cls) -> Self:
        return cls(Path(os.environ.get(HOME_VARIABLE) or DEFAULT_HOME), os.environ)

    def reopened(self) -> Self:
        """The same home with its settings read afresh, for a process that lives long."""
        return type(self)(self.path, self._environment)

    def demo(self) -> Self:
        """The home of the demo's sample data, which shares no store with this one."""
        if self.is_demo:
            return self
        folder = self.path / DEMO_FOLDER
        if not self.has_demo():
            if folder.exists() and any(folder.iterdir()):
                raise CiviclakeError(f"The demo needs {folder}, which holds other files. Move it.")
            folder.mkdir(exist_ok=True)
            (folder / DEMO_MARKER).touch()
        return type(self)(folder)

    def has_demo(self) -> bool:
        return (self.path / DEMO_FOLDER / DEMO_MARKER).exists()

    def lay_out(self) -> None:
        """Create what a user fills in. What exists is left as it is."""
        (self.inbox / "hospital").mkdir(parents=True, exist_ok=True)
        self.marts.mkdir(exist_ok=True)
        with suppress(FileExistsError), self.settings_file.open("x") as file:
            self.settings_file.chmod(0o600)  # It will hold whole links, with their secrets.
            file.write((Path(__file__).parent / "settings" / "new_settings.toml").read_text())

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.settings_file, self._environment)

    def save_entries(self, section: str, entries: Mapping[str, object]) -> None:
        """Set `[section.<key>]` tables in civiclake.toml to Structs or dicts. None removes one."""
        from civiclake.settings.saving import save_entries

        save_entries(self.settings_file, section, entries)
        vars(self).pop("settings", None)

    def plan_rules(self) -> "PlanRules":
        from hospital_lakehouse.market.plans.classify import PlanRules

        return PlanRules(self.settings.payers, self.settings.plan_classes)

    def market_settings(self) -> "MarketSettings":
        from hospital_lakehouse.market.settings import MarketSettings, usual_mix

        mix = self.settings.service_mix or usual_mix()
        return MarketSettings(self.plan_rules(), self.settings.hospitals, mix)

    def lake(self) -> "Lake":
        """The lake, which is first migrated if an earlier release wrote it."""
        from catalog_layout.lake import Lake
        from civiclake.migration.upgrade import migrated

        if self._format_version() != str(FORMAT_VERSION):
            with suppress(OSError):  # An earlier release then refuses the home, and does no harm.
                write_atomically(self.path / FORMAT_MARKER, f"{FORMAT_VERSION}\n")
        files = self.settings.files
        open_lake = partial(
            Lake,
            files=files if "://" in files else self.path / Path(files).expanduser(),
            catalog=self._catalog_address(),
            scratch=self.scratch,
            lock_url=self.postgres_url() if self.settings.postgres_url else None,
            memory_limit=self.settings.memory_limit,
        )
        return migrated(open_lake)

    def harvest(self, portal_id: str, portal: "Portal") -> "Harvest":
        from openarg_assets.harvest.outcomes import Harvest

        caps, is_versioned = self.settings.size_caps, self.settings.use_raw_layer
        policy = portal.download_policy(portal_id, self.path)
        return Harvest(
            portal_id,
            portal,
            self.postgres_url(),
            self.scratch,
            caps,
            is_versioned,
            policy,
            self.settings.resources,
        )

    @cached_property
    def embedded_postgres(self) -> "EmbeddedPostgres":
        from civiclake.postgres.server import EmbeddedPostgres

        return EmbeddedPostgres(self.path / "postgres")

    def postgres_url(self) -> str:
        """The raw layer's database, for psycopg. Starts the embedded server if it is needed."""
        if url := self.settings.postgres_url:
            from civiclake.postgres.databases import with_driver

            return with_driver(url, "postgresql")
        self.check_postgres_is_there()
        url = self.embedded_postgres.start()
        if not (marker := self.path / POSTGRES_MARKER).exists():
            marker.touch()
        return url

    def check_postgres_is_there(self) -> None:
        """A new server in place of a lost one would pass for a raw layer where nothing landed."""
        server = self.embedded_postgres
        # Besides the marker, the server's log and a mart's export show that there was a server.
        traces = [self.path / POSTGRES_MARKER, server.log, self.path / "files" / "openarg"]
        is_lost = any(trace.exists() for trace in traces) and not server.data.exists()
        if is_lost and not self.settings.postgres_url:
            raise PostgresError(
                f"{server.data} is missing. It held the raw layer and Dagster's history. Put it "
                "back from a backup, or run `civiclake init --new-postgres` for an empty one, and "
                "then restore a dump or harvest again."
            )

    def ui_token(self) -> str:
        """The secret that opens the UI. Only the owner can read its file."""
        path = self.dagster / "ui-token"
        self.dagster.mkdir(exist_ok=True)
        path.touch(mode=0o600)
        path.chmod(0o600)  # a copy may have lost its mode
        if not path.read_text().strip():
            write_atomically(path, os.urandom(24).hex())
        return path.read_text().strip()

    def _catalog_address(self) -> Path | str:
        match self.settings.catalog:
            case "sqlite":
                return self.path / "catalog.sqlite"
            case "postgres":
                return self.postgres_url()
            case address:
                return address

    def _check_format(self) -> None:
        if self.path.is_file():
            raise CiviclakeError(f"{self.path} is a file. Set {HOME_VARIABLE} to a folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        found = self._format_version()
        if not found.isdecimal() or int(found) > FORMAT_VERSION:
            raise CiviclakeError(
                f"the home {self.path} has format version {found!r}, and this release reads "
                f"version {FORMAT_VERSION}. Upgrade civiclake."
            )

    def _format_version(self) -> str:
        marker = self.path / FORMAT_MARKER
        return marker.read_text(errors="replace").strip() if marker.exists() else "0"
