"""A raw layer, with short ways to fill it and look at it."""

import time
import uuid
import zipfile

import psycopg

from catalog_layout.lake import Lake
from catalog_layout.reader import open_reader
from openarg_assets.cleanup.policy import CleanupPolicy
from openarg_assets.cleanup.removal import plan_removal, remove
from openarg_assets.cleanup.sweeps import Sweep, clean_up
from openarg_assets.database import connect
from openarg_assets.landing.land import land
from openarg_assets.landing.outcomes import Arrival
from openarg_assets.marts.definitions import Mart
from openarg_assets.marts.refresh import refresh
from source_files.tables.options import ReadOptions
from source_files.unpack import SourceFile


def csv(*values, header="name,amount"):
    """A file with a row for each value."""
    return header + "\n" + "".join(f"row {n},{value}\n" for n, value in enumerate(values))


def arrival_of(portal, source_id, path, url="https://p.test/file", **details):
    return Arrival(portal, source_id, SourceFile(path, url), url, **details)


class Layer:
    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.db = connect(url)
        self.lake = Lake.in_folder(folder / "lake")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.db.close()
        self.lake.close()

    def session(self):
        """Another user's connection, whose transaction stays open."""
        return psycopg.connect(self.url)

    def file(self, content):
        """Text becomes a file, and a dict of texts a zip."""
        path = self.folder / uuid.uuid4().hex
        if isinstance(content, str):
            path.write_text(content)
            return path
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in content.items():
                archive.writestr(zipfile.ZipInfo(name), text)
        return path

    def land(self, source_id, content, *, portal="p", raw=True, options=None, **details):
        arrival = arrival_of(portal, source_id, self.file(content), **details)
        return land(self.db, arrival, options or ReadOptions(), use_raw_layer=raw)

    def table(self, *arguments, **options):
        (table,) = self.land(*arguments, **options).tables
        return table

    def refresh(self, sql, name="m", **options):
        return refresh(self.db, self.lake, Mart(name, sql), **options)

    def clean(self, sweep=None, *, marts=(), apply=True, **policy):
        sweeps = [sweep] if sweep else list(Sweep)
        return clean_up(self.db, sweeps, CleanupPolicy(**policy), list(marts), apply=apply)

    def remove(self, target, *marts):
        return remove(self.db, self.lake, plan_removal(self.db, target, [*marts]), [*marts])

    def miss(self, days_ago=(35, 20, 1), complete=True, filtered=False, portal="p"):
        """Crawls of the portal that listed none of its resources."""
        self.run("UPDATE cached_datasets SET last_seen_at = now() - interval '40 days'")
        self.run(
            "INSERT INTO crawls (portal, started_at, complete, filtered)"
            " SELECT %s, now() - days * interval '1 day', %s, %s FROM unnest(%s::int[]) AS days",
            *(portal, complete, filtered, list(days_ago)),
        )

    def wait_until_alone(self):
        others = (
            "SELECT pid FROM pg_stat_activity"
            " WHERE datname = current_database() AND backend_type = 'client backend'"
        )
        while len(self.rows(others)) > 1:
            time.sleep(0.005)

    def run(self, sql, *parameters):
        self.db.execute(sql, parameters or None)

    def rows(self, sql, *parameters):
        return [tuple(row) for row in self.db.execute(sql, parameters or None)]

    def column(self, sql, *parameters):
        return [row[0] for row in self.rows(sql, *parameters)]

    def amounts(self, relation):
        return self.column(f"SELECT amount FROM {relation} ORDER BY 1")

    def exported(self, columns="*", name="m"):
        with open_reader(self.lake) as reader:
            query = f"SELECT {columns} FROM openarg_catalog.result_clean_{name} ORDER BY ALL"
            return reader.query(query).fetchall()

    def tables(self, schema="raw"):
        query = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname = %s"
        return sorted(self.column(query, schema))

    def assert_consistent(self):
        """Schema raw holds just the registered tables, and each pointer names the one live one."""
        registered = self.column("SELECT 'raw.' || table_name FROM raw_table_versions")
        assert self.tables() == sorted(registered)
        assert not [table for table in self.tables("public") if table.endswith(("__n", "__o"))]
        live = self.column("SELECT table_name FROM raw_table_versions WHERE superseded_at IS NULL")
        pointed = self.column(
            "SELECT table_name FROM catalog_resources"
            " WHERE schema_name = 'raw' AND table_name IS NOT NULL"
        )
        assert sorted(live) == sorted(pointed)
