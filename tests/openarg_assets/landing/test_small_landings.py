import pytest
from msgspec.structs import replace

from openarg_assets.database import connect
from openarg_assets.landing.land import land
from openarg_assets.landing.small_landings import MAX_FILE_BYTES, MAX_INSERTED_ROWS, land_together
from source_files.tables.options import ReadOptions
from tests.openarg_assets.landing.layer import arrival_of, csv

FILES = {
    "typed": "n;price;day;at;ok\n1;1,5;31/01/2026;2026-01-31T10:00Z;true\nNA;;01/02/2026;;FALSE\n",
    "awkward": '''It's,100%,"a\\b"\n'); --,%s,\\N\n"two\nlines","\t""x""",año 😀\n''',
    "nested": '[{"a": {"b": [1, "it\'s"]}, "c": null}, {"a": [], "c": 1e3}]',
    "header only": "name,amount,day\n",
    "set aside": "A title\n\n" + csv(1, 2, "3,4,5", 6),
    "long": csv(*range(MAX_INSERTED_ROWS + 1)),
    "wide": "\n".join(",".join(f"{row}{n}" for n in range(1700)) for row in ("c", "v", "w")),
}
DEFINITION = """
SELECT attname, format_type(atttypid, atttypmod), attnotnull, pg_get_expr(adbin, adrelid) AS given,
    col_description(attrelid, attnum), obj_description(attrelid, 'pg_class'),
    (SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = attrelid AND indisprimary)
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum
"""
VARYING = "{_ingested_at,created_at,updated_at,checked_at,last_seen_at,superseded_at,size_bytes}"


def arrivals_of(layer, files):
    url = "https://p.test/it's%20a\\file"
    return [arrival_of("p", name, layer.file(content), url) for name, content in files.items()]


def in_one_group(layer, arrivals):
    return land_together(layer.db, [(arrival, ReadOptions()) for arrival in arrivals])


def contents(db, table):
    rows = db.execute(f"SELECT to_jsonb(t) - '{VARYING}'::text[] AS row FROM {table} t ORDER BY 1")
    return [found.row for found in rows]


def all_that_shows(db, landings):
    shown = {
        name: contents(db, name)
        for name in ("raw_table_versions", "catalog_resources", "cached_datasets", "rows_set_aside")
    }
    for (table,) in (landing.tables for landing in landings.values()):
        next_id = "SELECT nextval(pg_get_serial_sequence(%s, '_ingest_row_id'))"
        shown[table.table] = [
            db.execute(query, [table.table]).fetchall() for query in (DEFINITION, next_id)
        ]
        shown[table.view] = contents(db, table.view)
    return shown


def require_same_as_alone(layer, other_url, arrivals):
    together = in_one_group(layer, arrivals)
    layer.db.execute("RESET standard_conforming_strings")
    with connect(other_url) as db:
        alone = {a.identity: land(db, a, ReadOptions()) for a in arrivals if a.identity in together}
        assert together == alone
        assert all_that_shows(layer.db, together) == all_that_shows(db, alone)
    return list(together)


@pytest.mark.parametrize("conforming", ["on", "off"])
def test_a_file_lands_in_a_group_as_it_does_alone(layer, new_database, conforming):
    layer.db.execute(f"SET standard_conforming_strings = {conforming}")
    landed = require_same_as_alone(layer, new_database(), arrivals_of(layer, FILES))
    assert landed == [f"p::{name}" for name in FILES]


def test_so_do_the_heads_of_real_files(layer, new_database, corpus):
    arrivals = []
    for path in sorted((corpus / "portal").glob("*.csv")):
        head = layer.folder / path.name
        head.write_bytes(b"".join(path.read_bytes()[:MAX_FILE_BYTES].splitlines(True)[:40]))
        arrivals.append(arrival_of("p", path.stem, head))
    assert len(require_same_as_alone(layer, new_database(), arrivals)) >= 5


def test_unusual_files_are_left_out_of_the_group(layer):
    unusual = {
        "page": "<html><body>Not found</body></html>",
        "sheet::1": csv(1),
        "two tables": '{"a": [{"x": 1}], "b": [{"y": 2}]}',
    }
    arrivals = arrivals_of(layer, {"first": csv(1), **unusual, "last": csv(2)})
    assert list(in_one_group(layer, arrivals)) == ["p::first", "p::last"]
    assert len(contents(layer.db, "raw_table_versions")) == 2


def test_changed_files_land_in_a_group_as_they_do_alone(layer, new_database):
    first, second = (arrivals_of(layer, {"a": csv(n), "b": csv(*[n] * 1001)}) for n in (1, 2))
    other_url = new_database()
    for arrivals in (first, second):
        assert require_same_as_alone(layer, other_url, arrivals) == ["p::a", "p::b"]
    layer.assert_consistent()


def test_a_changed_file_that_needs_a_decision_is_left_out_of_the_group(layer):
    after = {"same": csv(1, 2, 3), "retyped": csv(*"abc"), "shrunk": csv(1), "plain": csv(4, 5)}
    for name in after:
        layer.land(name, csv(1, 2, 3))
    downloads = [replace(arrival, is_download=True) for arrival in arrivals_of(layer, after)]
    assert list(in_one_group(layer, downloads)) == ["p::plain"]


def test_a_group_does_not_wait_for_a_reader_of_a_view(layer):
    view = layer.table("a", csv(1)).view
    with layer.session() as reader:
        reader.execute(f"TABLE {view}")
        assert in_one_group(layer, arrivals_of(layer, {"a": csv(2), "b": csv(2)})) == {}


def test_a_group_that_cannot_land_whole_changes_nothing(layer):
    layer.run("ALTER TABLE cached_datasets ADD CHECK (source_id <> 'b')")  # fails the last write
    relations = "SELECT relname FROM pg_class WHERE relname ~ '^p__' ORDER BY 1"
    before = layer.db.execute(relations).fetchall(), contents(layer.db, "catalog_resources")
    arrivals = arrivals_of(layer, {"a": FILES["long"], "b": csv(2)})
    assert in_one_group(layer, arrivals) == {}
    assert before == (
        layer.db.execute(relations).fetchall(),
        contents(layer.db, "catalog_resources"),
    )
