from datetime import date, datetime
from decimal import Decimal

import psycopg
import pytest

from openarg_assets.marts import sources
from openarg_assets.marts.definitions import Mart, forget_others, read_marts, record
from openarg_assets.marts.macros import Macro, macros_in
from openarg_assets.marts.refresh import due_marts, mart_state
from openarg_assets.query import arrow
from tests.openarg_assets.landing.layer import Layer, csv

ONE = "SELECT name, amount FROM live_table('p::a')"
ALL = "SELECT * FROM live_tables_by_pattern('p::*')"


def test_macros_in_comments_and_strings_are_text():
    sql = """-- live_table('no') don't
        SELECT 'live_table(''no'')', E'\\' live_table(''no'')', $x$ live_table('no') $x$,
          "live_table('no')", my_live_table('no') /* live_table('no') */
        FROM LIVE_TABLE ( 'p::it''s' ), live_tables_by_pattern('q::*')"""
    assert list(macros_in(sql)) == [Macro("p::it's", False), Macro("q::*", True)]


def test_a_file_gives_name_portals_and_description(tmp_path):
    sql = "-- Escuelas por año.\r\n-- Portals: caba, salud\r\n" + ONE + ";\r\n"
    for encoding in ("utf-8-sig", "cp1252", "utf-16"):
        (tmp_path / "Escuelas-Año.sql").write_bytes(sql.encode(encoding))
        (mart,) = read_marts(tmp_path)
        assert (mart.mart_id, mart.description) == ("escuelas_ano", "Escuelas por año.")
        assert mart.portals == ["caba", "p", "salud"]
    (tmp_path / "escuelas_ano.sql").write_text(ONE)
    assert "give one name" in read_marts(tmp_path)[0].problem


def test_many_landings_cause_one_refresh_of_table_and_export(layer):
    layer.land("a", csv(1))
    assert layer.refresh(ONE + "; -- done").status == "built"
    for amount in (2, 3, 4):
        layer.land("a", csv(amount))
    assert [layer.refresh(ONE).status for _ in range(2)] == ["built", "unchanged"]
    assert layer.amounts("mart.m") == [4]
    assert layer.exported() == [("row 0", 4)]
    assert due_marts(layer.db) == []
    assert layer.rows("SELECT mart_id, sql_definition, source_portals FROM mart_definitions") == [
        ("m", ONE, ["p"])
    ]


def test_a_mart_follows_the_marts_that_it_reads(layer, tmp_path):
    (tmp_path / "a.sql").write_text("SELECT amount * 10 AS amount FROM mart.b -- not mart.c")
    (tmp_path / "b.sql").write_text(ONE)
    for amount in (1, 2):
        layer.land("a", csv(amount))
        for mart in read_marts(tmp_path):
            assert layer.refresh(mart.sql, mart.mart_id).status == "built"
        assert layer.amounts("mart.a") == [amount * 10]
    layer.refresh(ONE, "b", force=True)
    layer.land("a", csv(3))
    assert [(due.mart_id, due.more_to_come) for due in due_marts(layer.db)] == [
        ("a", True),
        ("b", False),
    ]
    (tmp_path / "b.sql").write_text("TABLE mart.a")
    assert ["circle" in mart.problem for mart in read_marts(tmp_path)] == [True, True]


def test_a_mart_that_names_no_portal_follows_them_all(layer):
    sql = f"SELECT amount FROM {layer.table('a', csv(1)).view}"
    layer.refresh(sql)
    layer.land("a", csv(2))
    layer.refresh(sql)
    assert layer.amounts("mart.m") == [2]


def test_a_pattern_unions_by_name_and_widens(layer):
    layer.land("a", "code,amount,day,blank\n1,5,2024-01-31,7\n")
    layer.land("b", "day,amount,code,extra,blank\n2024-02-01 10:30:00,2.25,x9,yes!,\n")
    layer.land("a", csv(99), portal="p2")
    built = layer.refresh(ALL)
    assert layer.rows(
        "SELECT _resource_identity, code, amount, day, extra, blank FROM mart.m ORDER BY 1"
    ) == [
        ("p::a", "1", 5, datetime(2024, 1, 31), None, 7),
        ("p::b", "x9", Decimal("2.25"), datetime(2024, 2, 1, 10, 30), "yes!", None),
    ]
    (source,) = built.sources
    assert set(source.widened) == {"code", "amount", "day"}
    assert "widened amount: bigint in 1, numeric in 1 -> numeric" in built.adjustments
    assert source.partial == {"extra": 1, "blank": 1}


def test_only_the_star_is_special_in_a_pattern(layer):
    for source_id in ("a_1", "ab1", "a%1"):
        layer.land(source_id, csv(1))
    assert layer.refresh("SELECT * FROM live_tables_by_pattern('p::a_*')").rows == 1


def test_a_large_union_is_gathered_in_batches(layer, monkeypatch):
    monkeypatch.setattr(sources, "TABLES_PER_TRANSACTION", 3)
    layer.land("z", {f"{n}.csv": csv(n) for n in range(10)})
    for _ in range(2):
        assert layer.refresh(ALL, force=True).sources[0].tables == 10
        assert layer.amounts("mart.m") == list(range(10))


def test_tables_left_out_are_reported(layer):
    layer.land("a", csv(1))
    layer.run(f"DROP TABLE {layer.table('dropped', csv(2)).table} CASCADE")
    layer.land("z", {"old.csv": csv(3)})
    layer.land("z", {"new.csv": csv(4)})
    layer.run(
        "INSERT INTO cached_datasets (resource_identity, portal, source_id, error_category)"
        " VALUES ('p::broken', 'p', 'broken', 'parse_error')"
    )
    layer.run("UPDATE cached_datasets SET error_category = 'empty' WHERE source_id = 'a'")
    assert layer.refresh(ALL).gaps == [
        "left out p::broken: it has not landed (parse_error)",
        "left out p::dropped: its table is missing",
        "left out p::z::old.csv: it is no longer published",
        "used p::a as it was: its last landing failed (empty)",
    ]
    assert layer.amounts("mart.m") == [1, 4]


def test_an_archive_of_one_table_is_found_by_its_resources_id(layer):
    layer.land("a", {"one.csv": csv(1)})
    assert layer.refresh(ONE).rows == 1
    layer.land("a", {"one.csv": csv(1), "two.csv": csv(2)})
    assert "matches 2 tables (p::a::one.csv; p::a::two.csv)" in layer.refresh(ONE).error


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT * FROM live_table('p::nothing')", "live_table('p::nothing') matches no live"),
        (
            "SELECT * FROM live_tables_by_pattern('q::*')",
            "live_tables_by_pattern('q::*') matches no",
        ),
        ("SELECT *\nFROM live_table(\n'p::a')\nWHERE nope", 'line 4: column "nope" does not exist'),
        ("SELECT name, 1 / (amount - 1) AS amount FROM live_table('p::a')", "division by zero"),
        ("SELECT 1 AS one; DROP TABLE crawls", "multiple commands"),
        ("WITH d AS (DELETE FROM crawls RETURNING 1) TABLE d", "data-modifying"),
    ],
)
def test_a_failed_refresh_names_its_cause_and_keeps_the_last_good_mart(layer, sql, message):
    layer.land("a", csv(1))
    layer.refresh(ONE)
    failed = layer.refresh(sql)
    assert failed.error.startswith("mart m: ")
    assert message in failed.error
    assert layer.rows("TABLE mart.m") == layer.exported() == [("row 0", 1)]
    assert layer.rows("SELECT status, error_message FROM mart_definitions") == [
        ("failed", failed.error)
    ]


def test_a_refresh_neither_waits_for_a_reader_nor_changes_its_snapshot(layer):
    layer.land("a", csv(1))
    layer.refresh(ONE)
    with layer.session() as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        before = reader.execute("TABLE mart.m").fetchall()
        layer.land("a", csv(2))
        assert layer.refresh(ONE).status == "built"
        assert reader.execute("TABLE mart.m").fetchall() == before
    assert layer.amounts("mart.m") == [2]


def test_a_users_view_on_a_mart_is_never_dropped(layer):
    layer.land("a", csv(1))
    layer.refresh(ONE)
    layer.run("CREATE VIEW mine AS SELECT amount FROM mart.m")
    assert layer.refresh(
        "SELECT name, amount + 1 AS amount, 7 AS more FROM live_table('p::a')"
    ).rows
    assert layer.amounts("mine") == [2]
    other = "SELECT 'x' AS other"
    assert "would break public.mine" in layer.refresh(other).error
    layer.run("DROP VIEW mine")
    assert layer.refresh(other).status == "built"
    assert layer.rows("TABLE mart.m") == layer.exported() == [("x",)]
    assert layer.tables("mart") == ["mart.m"]


def test_only_a_table_of_ours_is_replaced(layer):
    layer.run("CREATE TABLE mart.theirs AS SELECT 1 AS amount")
    assert "did not create it" in layer.refresh("SELECT 2 AS amount", "theirs").error
    assert layer.amounts("mart.theirs") == [1]
    layer.refresh("SELECT 2 AS amount")
    forget_others(layer.db, [Mart("theirs")])
    assert layer.amounts("mart.m") == [2]
    assert layer.refresh("SELECT 3 AS amount").status == "built"


def test_the_export_alters_no_value(layer, monkeypatch):
    monkeypatch.setattr(arrow, "BATCH_BYTES", 1)
    layer.run("SET timezone = 'America/Argentina/Buenos_Aires'")
    built = layer.refresh(
        """SELECT text, 1 / 3.0 AS "Año", 1e40 AS _ano, 'NaN'::numeric AS ano,
            1.5::numeric(60,50) AS n, 0.1::float8 AS f, true AS b,
            date '2024-02-01' AS d, timestamptz '2024-02-01 00:00-03' AS t,
            '{"a": 1}'::jsonb AS j, ARRAY[1, 2] AS list, NULL::bigint AS nothing
        FROM unnest(ARRAY['', E'\\uFEFF"a",\\r\\nb', 'NULL', NULL]) AS text"""
    )
    assert built.error is None
    assert layer.exported("text") == [("",), ("NULL",), ('\ufeff"a",\r\nb',), (None,)]
    assert layer.exported("DISTINCT ano_2, ano_3, isnan(ano), n, f, b, d, t, j, list, nothing") == [
        (
            *(Decimal("0." + "3" * 20), 1e40, True, Decimal("1.5"), 0.1, True),
            *(date(2024, 2, 1), datetime(2024, 2, 1, 3), '{"a": 1}', "{1,2}", None),
        )
    ]
    layer.refresh("SELECT NULL::int AS only FROM generate_series(1, 2)")
    assert layer.exported() == [(None,), (None,)]
    assert layer.refresh("SELECT 1 AS one WHERE false").gaps == ["the query gives no rows"]
    assert layer.exported() == []


@pytest.mark.parametrize(
    "escape",
    [
        "pg_read_file('PG_VERSION')",
        "set_config('role', 'none', true)",
        "set_config('session_authorization', session_user, false)",
        "set_config('session_replication_role', 'replica', false)",
        "query_to_xml('TABLE pg_authid', true, false, '')::text",
        "(SELECT min(rolname) FROM pg_authid)",
        "(SELECT min(usename) FROM pg_shadow)",
        "setval('crawls_crawl_id_seq', 9)",
    ],
)
def test_a_mart_has_none_of_the_superusers_rights(layer, escape):
    error = layer.refresh(f"SELECT {escape} AS taken").error
    assert "permission denied" in error or "security-definer" in error
    assert layer.tables("mart") == []


def test_a_mart_leaves_no_setting_behind(layer):
    changes = "set_config('search_path', 'mart', false) AS a, set_config('timezone', 'EST', false)"
    assert layer.refresh(f"SELECT {changes}").error is None
    assert layer.column("SHOW search_path") + layer.column("SHOW timezone") == ["public", "UTC"]


def test_a_mart_still_reads_the_users_own_tables_and_functions(layer):
    layer.run("CREATE SCHEMA mine; CREATE TABLE mine.rates AS SELECT 3 AS rate")
    layer.run("CREATE FUNCTION mine.twice(n int) RETURNS int RETURN 2 * n")
    layer.refresh("SELECT current_user::text AS who, mine.twice(rate) FROM mine.rates")
    assert layer.rows("TABLE mart.m") == [("civiclake_mart", 6)]


def test_a_login_that_is_no_superuser_runs_marts_as_itself(postgres_url, tmp_path):
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        login = f"{admin.info.dbname}_owner"
        admin.execute(f"CREATE ROLE {login} LOGIN")
        admin.execute(f"ALTER DATABASE {admin.info.dbname} OWNER TO {login}")
    with Layer(psycopg.conninfo.make_conninfo(postgres_url, user=login), tmp_path) as layer:
        layer.land("a", csv(1))
        layer.refresh("SELECT current_user::text AS who, amount FROM live_table('p::a')")
        assert layer.rows("TABLE mart.m") == [(login, 1)]


def test_a_refresh_reports_only_on_the_columns_that_the_mart_reads(layer):
    layer.land("a", "code,amount,north\n1,5,1\n")
    layer.land("b", "code,amount,south\nx9,2.25,1\n")
    union = "live_tables_by_pattern('p::*') AS t"
    assert layer.refresh(f"SELECT amount FROM {union} WHERE north = 1").adjustments == [
        "widened amount: bigint in 1, numeric in 1 -> numeric",
        "north is NULL for 1 of the 2 tables of live_tables_by_pattern('p::*')",
    ]
    assert layer.refresh(f"SELECT count(*) FROM {union}").adjustments == []
    assert len(layer.refresh(f"SELECT to_jsonb(t) FROM {union}").adjustments) == 4


def test_a_file_that_breaks_fails_its_mart_until_it_is_mended(layer, tmp_path):
    def errors():
        marts = read_marts(tmp_path)
        record(layer.db, marts)
        read = [mart_state(layer.db, mart).error for mart in marts]
        assert read == layer.column("SELECT error_message FROM mart_definitions")
        return read

    layer.land("a", csv(1))
    assert "has no table" in mart_state(layer.db, Mart("m", ONE)).error
    layer.refresh(ONE)
    (tmp_path / "m.sql").write_text("")
    assert errors() == ["mart m: m.sql holds no query"]
    assert [due.mart_id for due in due_marts(layer.db)] == ["m"]
    (tmp_path / "m.sql").write_text(ONE)
    assert errors() == [None]
    assert layer.refresh(ONE).status == "built"
    layer.run("UPDATE cached_datasets SET error_category = 'empty'")
    assert "last landing failed" in mart_state(layer.db, Mart("m", ONE)).gaps[0]


def test_a_name_in_another_script_is_refused_by_name(tmp_path):
    for name in ("売上", "費用2024", "2024"):
        (tmp_path / f"{name}.sql").write_text(ONE)
    digits, *others = read_marts(tmp_path)
    assert (digits.mart_id, digits.problem) == ("t_2024", None)
    assert [mart.problem.split()[0] for mart in others] == ["売上.sql", "費用2024.sql"]


def test_our_session_asks_for_keepalives_also_after_a_mart_has_reset_its_settings(layer):
    layer.refresh("SELECT 1 AS one")
    # On a Unix socket Postgres shows each value as 0, but it still says who set it.
    query = "SELECT source FROM pg_settings WHERE starts_with(name, 'tcp_keepalives')"
    assert layer.column(query) == ["session"] * 3
    assert layer.db.info.get_parameters()["keepalives_idle"] == "60"


def test_a_failure_reaches_every_mart_that_reads_the_failed_one_until_it_is_fixed(layer):
    chain = {"a": "SELECT 1 AS amount", "b": "TABLE mart.a", "c": "TABLE mart.b"}
    for name, sql in chain.items():
        layer.refresh(sql, name)
    layer.refresh("SELECT nope", "a")
    assert "depends on mart.a" in mart_state(layer.db, Mart("c", chain["c"])).error
    assert [layer.refresh(chain[name], name).status for name in "bc"] == ["failed"] * 2
    assert layer.amounts("mart.c") == [1]
    chain["a"] = "SELECT 2 AS amount"
    assert [layer.refresh(sql, name).status for name, sql in chain.items()] == ["built"] * 3
    assert layer.amounts("mart.c") == [2]
