"""Tables as Postgres has them."""

from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
import pytest

from openarg_assets.landing.bulk_copy import load_table
from openarg_assets.landing.outcomes import LINEAGE_COLUMNS, Lineage
from openarg_assets.landing.postgres_limits import read_for_postgres
from source_files.tables.options import ReadOptions
from source_files.tables.table import PARSER_VERSION
from source_files.unpack import SourceFile

LINEAGE = Lineage("http://portal.test/a%20b.csv?x='{1}'", "f00d", "7")


@pytest.fixture(scope="module")
def connection(new_database):
    with psycopg.connect(new_database()) as connection:
        yield connection


@pytest.fixture
def db(connection):
    yield connection
    connection.rollback()


@pytest.fixture
def land(db, tmp_path):
    def land(content):
        (path := tmp_path / "download").write_bytes(content.encode())
        (table,) = read_for_postgres(SourceFile(path), ReadOptions(), [])
        assert load_table(db, "public", "t", table, LINEAGE) == table.row_count
        rows = db.execute("SELECT * FROM t ORDER BY _ingest_row_id").fetchall()
        return [row[: -len(LINEAGE_COLUMNS)] for row in rows]

    return land


def test_every_type_arrives(land):
    rows = land(
        "n;amount;day;local;zoned;flag;text\n"
        '+1;(1.200,50);31/1/2024;31/1/2024 1:05 p. m.;2024-01-31T10:00-03;TRUE;"\\.\n\t\\N\r\0é"\n'
        "2;;;;;;\n"
    )
    moments = datetime(2024, 1, 31, 13, 5), datetime(2024, 1, 31, 13, tzinfo=UTC)
    assert rows == [
        (1, Decimal("-1200.50"), date(2024, 1, 31), *moments, True, "\\.\n\t\\N\ré"),
        (2, *[None] * 6),
    ]


def test_lineage_key_and_comments(land, db):
    header = "it's \\ 100%s {x}; DROP TABLE t; --"
    land(f'select,"{header}"\n1,2\n3,4\n')
    db.execute('INSERT INTO t ("select") VALUES (5)')
    cursor = db.execute("SELECT * FROM t ORDER BY 1")
    assert tuple(column.name for column in cursor.description[2:]) == LINEAGE_COLUMNS
    assert [row[2:7] for row in cursor] == [
        (n, LINEAGE.source_url, "f00d", PARSER_VERSION, "7") for n in (1, 2, 3)
    ]
    assert db.execute("SELECT col_description('t'::regclass, 2)").fetchone() == (header,)
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute("INSERT INTO t (_ingest_row_id) VALUES (1)")


@pytest.mark.parametrize(
    ("width", "cell", "fitting"),
    [
        (2000, "x", range(1593, 1594)),
        (1500, "7", range(900, 1000)),
        (900, "twenty letters of it", range(300, 400)),
        (700, "1234567890.123456789", range(300, 500)),
        (500, "a long text " * 20, range(250, 450)),
    ],
    ids=["columns", "integers", "words", "numbers", "texts"],
)
def test_columns_that_do_not_fit_go_to_jsonb(land, width, cell, fitting):
    header = ",".join(f"h{n}" for n in range(width))
    ((*own, surplus),) = land(f"{header}\n{','.join([cell] * width)}\n")
    assert len(own) in fitting
    assert set(map(str, own)) == {cell.strip()}
    assert surplus == {f"h{n}": cell.strip() for n in range(len(own), width)}


def test_a_wide_but_sparse_table_keeps_its_columns(land):
    header = ",".join(f"h{n}" for n in range(1500))
    (row,) = land(f"{header}\n1{',' * 1499}2\n")
    assert (len(row), row[0], row[-1]) == (1500, 1, 2)


def test_row_numbers_run_through_many_batches(land, db):
    land("n,text\n" + "".join(f"{n},x\n" for n in range(1, 300_001)))
    assert db.execute("SELECT count(*) FROM t WHERE n = _ingest_row_id").fetchone() == (300_000,)
