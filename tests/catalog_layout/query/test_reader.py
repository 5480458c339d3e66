"""Leaving partitions out must never change a result, so each query is also run on all rows."""

import hashlib
import io
import shutil
from datetime import date

import duckdb
import pyarrow.parquet as pq
import pytest

from catalog_layout.adoption import adopt
from catalog_layout.errors import QueryError
from catalog_layout.lake import Lake
from catalog_layout.query.views import ViewSchema
from catalog_layout.query.warehouse import export_warehouse
from catalog_layout.reader import open_reader
from catalog_layout.writes import write
from tests.catalog_layout.examples import COUNTS, DAILY, TOTALS, numbers, with_columns, write_counts

SAMPLES = ["1", "01", "2"]


def newest_days(catalog, filters):
    of_samples = {"sample": filters["sample"]} if "sample" in filters else {}
    return {p.values[0]: p.values for p in catalog.partitions(DAILY, of_samples)}.values()


NEWEST = ViewSchema("newest", {"daily": DAILY}, newest_days)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    with Lake.in_folder(tmp_path_factory.mktemp("it's [a]=*")) as opened:
        for number, sample in enumerate(SAMPLES, 1):
            write_counts(opened, sample, number)
            for day in (1, 2):
                values = {"sample": sample, "day": date(2026, 1, day)}
                write(opened, DAILY, numbers(number + day), values)
        yield opened


@pytest.fixture(scope="module")
def everything(lake):
    with open_reader(lake, [NEWEST]) as reader, duckdb.connect() as connection:
        for name in (COUNTS, DAILY, "newest.daily"):
            rows = reader.frame(f"FROM {name}")
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {str(name).partition('.')[0]}")
            connection.register("loaded", rows).execute(f"CREATE TABLE {name} AS FROM loaded")
        yield connection


@pytest.mark.parametrize(
    ("sql", "parameters", "files"),
    [
        ("FROM {c} WHERE sample = '01'", (), 1),
        ("FROM {c} WHERE '2' = SAMPLE AND n > 0", (), 1),
        ("FROM {c} WHERE sample IN ('1', ?)", ["2"], 2),
        ("FROM {c} WHERE sample = 'none'", (), 0),
        ("FROM {c} WHERE sample = '1' AND sample = '2'", (), 0),
        ("FROM {d} WHERE day = $day AND sample = $s", {"day": date(2026, 1, 1), "s": "2"}, 1),
        ("FROM {d} WHERE day = DATE '2026-01-02'", (), 3),
        ("FROM {d} WHERE day = '2026-1-2'", (), 6),
        ("FROM {c} WHERE sample = 1", (), 3),
        ("FROM {c} WHERE sample = ?", [1], 3),
        ("FROM {c} WHERE sample IN ('1', 2)", (), 3),
        ("FROM {c} WHERE sample = '1' OR n = 3", (), 3),
        ("FROM {c} WHERE NOT sample = '1'", (), 3),
        ("FROM {c} WHERE sample NOT IN ('1')", (), 3),
        ("FROM {c} t(sample, n) WHERE sample = '3'", (), 3),
        ("FROM (SELECT n::TEXT AS sample FROM {c}) WHERE sample = '3'", (), 3),
        ("FROM {c} WHERE sample = '1' AND n < (SELECT max(n) FROM {c})", (), 3),
        ("FROM {c} WHERE sample = '1' UNION ALL FROM {c} WHERE sample = '2'", (), 2),
        ("WITH t AS (FROM {c} WHERE sample = '1') FROM t, t u", (), 1),
        ("FROM {c} a JOIN {c} b ON a.n < b.n WHERE a.sample = '1'", (), 3),
        ("FROM {c} JOIN {d} USING (sample) WHERE sample = '2'", (), 3),
        ("FROM {c} FULL JOIN {d} USING (sample) WHERE sample = '2'", (), 3),
        ("FROM {c} a LEFT JOIN {d} b ON a.n = b.n WHERE b.sample = '1'", (), 5),
        ("FROM {c} a ANTI JOIN {d} b ON a.n = b.n WHERE sample = '2'", (), 7),
        ("FROM {c} a ASOF JOIN {d} b ON b.n <= a.n + 9 WHERE b.sample = '1'", (), 9),
        ("FROM {c} a JOIN {c} b USING (sample) CROSS JOIN {d} WHERE sample = '2'", (), 9),
        ("FROM {c} a WHERE EXISTS (FROM {d} WHERE a.sample = '2' AND n = 2)", (), 9),
        ("FROM {c} WHERE sample = '1' UNION ALL FROM query_table('{c}')", (), 3),
        ("PIVOT {c} ON sample USING sum(n)", (), 3),
        ("SELECT 1; FROM {c} WHERE sample = '1'", (), 3),
        ("FROM newest.daily WHERE day = '2026-01-01'", (), 0),
        ("FROM newest.daily WHERE sample = '2'", (), 1),
    ],
)
def test_only_files_that_matter_are_read(lake, everything, monkeypatch, sql, parameters, files):
    sql = sql.format(c=COUNTS, d=DAILY)
    opened, local_path = set(), lake.storage.local_path

    def noting(key, scratch):
        opened.add(key)
        return local_path(key, scratch)

    monkeypatch.setattr(lake.storage, "local_path", noting)
    with open_reader(lake, [NEWEST]) as reader:
        found = reader.query(sql, parameters).fetchall()
    assert sorted(found, key=str) == sorted(everything.execute(sql, parameters).fetchall(), key=str)
    assert len(opened) == files


def test_a_newcomer_can_look_around(lake):
    with open_reader(lake) as reader:
        assert reader.query("show tables;").fetchall() == [(str(COUNTS),), (str(DAILY),)]
        described = reader.query(f"DESCRIBE {DAILY}").fetchall()
        assert [row[:2] for row in described] == [(c.name, c.type) for c in DAILY.all_columns]
        assert reader.query("SELECT count(*) FROM information_schema.columns").fetchall() == [(5,)]
        with pytest.raises(QueryError, match=f"Did you mean {COUNTS}"):
            reader.query(f"FROM {COUNTS.name}")


def test_no_view_outlives_its_query_on_a_given_connection(lake):
    with duckdb.connect() as connection:
        with open_reader(lake, connection=connection) as reader:
            reader.query(f"FROM {COUNTS} WHERE sample = '1'")
            assert len(reader.query(f"FROM {COUNTS}").fetchall()) == 3
        assert connection.execute("FROM information_schema.tables").fetchall() == []


def test_the_warehouse_is_replaced_under_a_client_and_moves_with_its_home(lake, tmp_path):
    target = lake.storage.root.parent / "warehouse.duckdb"
    export_warehouse(lake, [], target)
    with duckdb.connect(target) as client:
        assert "newest.daily" in export_warehouse(lake, [NEWEST], target)
        assert client.execute(f"SELECT count(*) FROM {COUNTS}").fetchall() == [(3,)]
    assert b"pytest" not in target.read_bytes()
    moved = shutil.copytree(target.parent, tmp_path / "moved [1]")
    with duckdb.connect(moved / target.name, read_only=True) as client:
        assert client.execute("SELECT sum(n) FROM newest.daily").fetchall() == [(12,)]
        shutil.rmtree(moved / "files")
        with pytest.raises(duckdb.IOException):
            client.execute("FROM newest.daily")


@pytest.mark.parametrize("place", ["glue"], indirect=True)
def test_a_query_on_s3_fetches_only_the_columns_and_row_groups_that_it_needs(any_lake, aws):
    table = with_columns(TOTALS, n="bigint", note="string")
    rows = duckdb.sql("SELECT range AS n, md5(n::VARCHAR) AS note FROM range(100000)")
    content = io.BytesIO()
    pq.write_table(rows.to_arrow_table(), content, row_group_size=2000, compression="zstd")
    any_lake.storage.write(f"{table.location}/rows[1].parquet", content.getvalue())
    adopt(any_lake, table, table.location)

    def fetched(sql):
        before = aws.bytes_sent
        with open_reader(any_lake) as reader:
            [(answer,)] = reader.query(sql).fetchall()
        return answer, (aws.bytes_sent - before) / len(content.getvalue())

    answer, share = fetched(f"SELECT note FROM {table} WHERE n = 77777")
    assert (answer, share < 0.1) == (hashlib.md5(b"77777").hexdigest(), True)
    answer, share = fetched(f"SELECT sum(n) FROM {table}")
    assert (answer, share < 0.3) == (sum(range(100000)), True)
    answer, share = fetched(f"SELECT count(DISTINCT (n, note)) FROM {table}")
    assert (answer, share < 1.1) == (100000, True)
