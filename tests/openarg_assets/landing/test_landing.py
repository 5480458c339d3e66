import hashlib
import subprocess
import sys

import pytest

from openarg_assets.database import connect
from openarg_assets.errors import RawLayerError
from openarg_assets.landing import land as landing
from openarg_assets.marts.refresh import due_marts
from source_files.errors import SourceError
from source_files.tables.options import ReadOptions
from tests.openarg_assets.landing.layer import csv
from tests.source_files.tables.reading import workbook


def test_every_row_has_lineage_and_a_primary_key(layer):
    table = layer.table("a", csv(1, 2))
    digest = hashlib.sha256(csv(1, 2).encode()).hexdigest()
    assert layer.rows(
        "SELECT _ingest_row_id, _source_url, _source_file_hash, _parser_version,"
        f" _collector_version, _ingested_at <= now() FROM {table.view} ORDER BY 1"
    ) == [
        (n, "https://p.test/file", digest, landing.PARSER_VERSION, landing.COLLECTOR_VERSION, True)
        for n in (1, 2)
    ]
    assert layer.column(
        "SELECT pg_get_constraintdef(oid) FROM pg_constraint"
        " WHERE conrelid = %s::regclass AND contype = 'p'",
        table.table,
    ) == ["PRIMARY KEY (_ingest_row_id)"]


def test_a_table_and_its_registry_row_exist_together_or_not_at_all(layer):
    """FR-001"""
    first = layer.table("a", csv(1))
    assert layer.rows(
        "SELECT resource_identity, version, row_count, size_bytes > 0 FROM raw_table_versions"
    ) == [("p::a", 1, 1, True)]
    layer.run("ALTER TABLE raw_table_versions ADD CHECK (version < 2)")
    with pytest.raises(RawLayerError, match="did not land"):
        layer.land("a", csv(2))
    assert layer.tables() == [first.table]
    layer.assert_consistent()


def test_a_new_version_supersedes_the_old_even_if_its_bytes_were_seen_before(layer):
    """FR-002"""
    tables = [layer.table("a", csv(amount)) for amount in (1, 2, 1)]
    assert [table.version for table in tables] == [1, 2, 3]
    assert layer.column("SELECT version FROM raw_table_versions WHERE superseded_at IS NULL") == [3]
    assert [layer.amounts(table.table) for table in tables] == [[1], [2], [1]]
    assert layer.amounts(tables[0].view) == [1]


def test_the_switch_lands_in_one_cache_table_and_leaves_raw_alone(layer):
    """FR-004"""
    versioned = layer.table("a", csv(1))
    registry = layer.rows("SELECT * FROM raw_table_versions")
    cached = layer.table("a", csv(2), raw=False)
    assert cached.table.startswith("public.cache_p_a__")
    assert layer.table("a", csv(3, 4), raw=False).table == cached.table
    assert layer.land("a", csv(3, 4), raw=False).status == "unchanged"
    assert layer.amounts(cached.table) == layer.amounts(versioned.view) == [3, 4]
    assert layer.rows("SELECT * FROM raw_table_versions") == registry
    assert layer.tables() == [versioned.table]
    layer.refresh("SELECT amount FROM live_table('p::a')")
    assert layer.amounts("mart.m") == [3, 4]
    assert layer.table("a", csv(3, 4)).version == 2
    layer.assert_consistent()


def test_the_registry_accepts_no_other_schema_than_raw(layer):
    """FR-005"""
    layer.land("a", csv(1))
    for table in ("raw_table_versions", "catalog_resources"):
        with pytest.raises(Exception, match="violates check constraint"):
            layer.run(f"UPDATE {table} SET schema_name = 'pg_catalog'")


def test_a_landing_makes_only_its_portals_marts_due(layer):
    """FR-007"""
    layer.land("a", csv(1))
    for name, portal in (("ours", "p"), ("theirs", "q")):
        layer.refresh(f"-- portals: {portal}\nSELECT 1 AS one", name)
    layer.land("a", csv(1))
    assert due_marts(layer.db) == []
    layer.land("a", csv(2))
    layer.land("b", csv(3))
    assert [due.mart_id for due in due_marts(layer.db)] == ["ours"]


def test_no_ready_row_names_a_superseded_table(layer):
    """FR-008"""
    old = layer.table("a", csv(1)).table.removeprefix("raw.")
    layer.run(
        "INSERT INTO cached_datasets (resource_identity, portal, source_id, status, table_name)"
        " VALUES ('p::alias', 'p', 'alias', 'ready', %s)",
        old,
    )
    new = layer.table("a", csv(2)).table.removeprefix("raw.")
    assert layer.rows("SELECT status, table_name FROM cached_datasets") == [("ready", new)]


def test_unchanged_bytes_land_again_only_under_another_parser(layer, monkeypatch):
    first = layer.table("a", csv(1))
    again = layer.land("a", csv(1))
    assert (again.status, again.tables) == ("unchanged", [first])
    assert layer.table("a", csv(1), options=ReadOptions(date_order="dmy")).version == 2
    monkeypatch.setattr(landing, "PARSER_VERSION", "next")
    assert layer.table("a", csv(1), options=ReadOptions(date_order="dmy")).version == 3


def test_unchanged_bytes_restore_a_dropped_view_or_table(layer):
    first = layer.table("a", csv(1))
    layer.run(f"DROP VIEW {first.view}")
    assert layer.land("a", csv(1)).status == "unchanged"
    assert layer.amounts(first.view) == [1]
    layer.run(f"DROP TABLE {first.table} CASCADE")
    assert layer.table("a", csv(1)).version == 2
    assert layer.amounts(first.view) == [1]


def test_a_new_title_does_not_rename_anything(layer):
    first = layer.table("a", csv(1), title="Escuelas")
    assert layer.table("a", csv(2), title="Colegios").table == first.table.replace("__v1", "__v2")


@pytest.mark.parametrize("content", ["", "<!DOCTYPE html><html><body>Log in</body></html>"])
def test_a_refusal_leaves_the_live_version(layer, content):
    table = layer.table("a", csv(1))
    with pytest.raises(SourceError):
        layer.land("a", content)
    assert layer.amounts(table.view) == [1]
    layer.assert_consistent()


def test_a_member_keeps_its_identity_as_siblings_come_and_go(layer):
    one = layer.table("z", {"one.csv": csv(1)})
    two, again = layer.land("z", {"also.csv": csv(2), "one.csv": csv(1)}).tables
    assert (again.identity, again.view, again.version) == ("p::z::one.csv", one.view, 2)
    assert layer.land("z", {"one.csv": csv(1)}).retired == [two.identity]
    assert layer.column("SELECT to_regclass(%s)", two.view) == [None]
    assert layer.amounts(two.table) == [2]
    assert layer.land("z", {"one.csv": csv(1)}).status == "unchanged"
    back = layer.table("z", {"also.csv": csv(5)})
    assert (back.view, back.version, layer.amounts(back.view)) == (two.view, 2, [5])
    layer.assert_consistent()


def test_a_member_and_a_resource_cannot_share_an_identity(layer):
    layer.land("z", {"one.csv": csv(1)})
    with pytest.raises(RawLayerError, match="already names a table of p::z"):
        layer.land("z::one.csv", csv(2))


def test_rows_set_aside_can_be_queried_and_add_up(layer):
    table = layer.table("a", csv(*range(20), "1,surplus\0,cells", 21))
    assert (table.rows, table.rows_set_aside) == (21, 1)
    assert layer.rows("SELECT resource_identity, line, cells ->> 3 FROM rows_set_aside") == [
        ("p::a", 22, "cells")
    ]
    assert layer.column("SELECT rows_read FROM raw_table_versions") == [22]


def test_users_text_stays_text(layer):
    source_id = 'x\'; DROP TABLE raw_table_versions; -- %s {0} \\ "ñ"'
    for amount in (1, 2):
        table = layer.table(source_id, {f"{source_id}.csv": csv(amount)}, title=source_id)
    assert layer.amounts(table.view) == [2]
    quoted = table.identity.replace("'", "''")
    assert layer.refresh(f"SELECT * FROM live_tables_by_pattern('{quoted}')").rows == 1
    assert layer.column("SELECT _resource_identity FROM mart.m") == [table.identity]


def test_a_landing_keeps_the_connections_prepared_statements(layer):
    for source_id in "abc":
        layer.land(source_id, csv(1))
    uses = layer.column("SELECT generic_plans + custom_plans FROM pg_prepared_statements")
    assert uses == [3] * 4


def test_a_newer_registry_is_refused(layer):
    layer.run("UPDATE raw_layer_version SET version_num = '9999'")
    with pytest.raises(RawLayerError, match=r"format 9999, newer .* upgrade civiclake"):
        connect(layer.url)


def test_a_current_registry_is_opened_without_alembic(layer):
    script = (
        "import sys; from openarg_assets.database import connect; connect(sys.argv[1]).close();"
        " print({'alembic', 'sqlalchemy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, layer.url]) == b"set()\n"


def test_a_version_keeps_the_names_and_types_of_the_one_before(layer):
    layer.land("z", {"a.csv": "Casos (%),day,amount\n12,31/01/2024,1\n"})
    table = layer.table("z", {"a.csv": "Casos,Casos (%),day,amount\n840,88,01/02/2024,\n"})
    assert layer.rows(f"SELECT casos, day::text, pg_typeof(amount)::text FROM {table.view}") == [
        (88, "2024-02-01", "bigint")
    ]


def test_a_title_and_a_footnote_are_among_the_rows_set_aside(layer):
    table = layer.table("a", "Wells by year\n\n" + csv(*range(20)) + "\nSource: the city\n")
    assert (table.rows, table.rows_set_aside, table.warnings) == (20, 2, [])
    assert layer.column("SELECT cells ->> 0 FROM rows_set_aside ORDER BY line") == [
        "Wells by year",
        "Source: the city",
    ]


def test_a_workbooks_cover_is_stored_and_removed_with_its_table(layer):
    book = workbook(Cover=[["Wells"], ["June"]], Data=[["name", "amount"], ["a", 1]])
    table = layer.table("a", {"b.xlsx": book})
    assert (table.identity, table.rows_set_aside) == ("p::a::b.xlsx/Data", 0)
    kept = "SELECT cells ->> 0 FROM rows_set_aside WHERE table_name = %s ORDER BY line"
    name = table.table.removeprefix("raw.") + "/front_matter"
    assert layer.rows(kept, name) == [("Wells",), ("June",)]
    layer.assert_consistent()
    layer.remove("p::a")
    assert layer.rows(kept, name) == []
