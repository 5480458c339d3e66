import threading
import time

import pytest

from openarg_assets.cleanup import sweeps as cleanup
from openarg_assets.cleanup.sweeps import Sweep
from openarg_assets.database import lock_resources
from openarg_assets.marts.definitions import Mart
from tests.openarg_assets.landing.layer import Layer, csv


def outcomes(report):
    return {verdict.table: verdict.reason or verdict.action for verdict in report.tables}


def versions(layer, count, days_old=8):
    tables = [layer.table("a", csv(n)).table for n in range(count)]
    layer.run(
        "UPDATE raw_table_versions SET superseded_at = superseded_at - %s * interval '1 day'",
        days_old,
    )
    return tables


def test_retention_keeps_the_last_three_and_audits_each_drop(layer):
    tables = versions(layer, 5)
    assert outcomes(layer.clean(apply=False)) == dict.fromkeys(tables[:2], "would drop")
    assert layer.tables() == tables
    assert outcomes(layer.clean()) == dict.fromkeys(tables[:2], "dropped")
    assert layer.tables() == tables[2:]
    assert layer.rows("SELECT table_name, reason, row_count FROM cache_drop_audit ORDER BY 1") == [
        (table, "retain_raw_versions", 1) for table in tables[:2]
    ]
    layer.assert_consistent()


def test_a_superseded_version_soaks_for_seven_days(layer):
    tables = versions(layer, 2, days_old=6)
    assert "kept until" in outcomes(layer.clean(keep_last=1))[tables[0]]
    assert layer.tables() == tables


def test_nothing_that_others_made_or_use_is_dropped(layer):
    viewed, replaced, named, read, _ = tables = versions(layer, 5)
    layer.run(f"CREATE VIEW mine AS SELECT * FROM {viewed}")
    layer.run(f"DROP TABLE {replaced}; CREATE TABLE {replaced} (theirs int)")
    layer.run("CREATE TABLE raw.p__theirs__12345678__v1 ()")
    with layer.session() as reader:
        reader.execute(f"TABLE {read}")
        found = outcomes(layer.clean(keep_last=1, marts=[Mart("m", f"TABLE {named}")]))
    assert found[viewed] == "public.mine depends on it"
    assert "did not create" in found[replaced]
    assert found[named] == "mart m reads it"
    assert "is using it" in found[read]
    assert layer.tables() == [*tables, "raw.p__theirs__12345678__v1"]


def test_an_orphan_goes_with_its_view_and_can_come_back(layer):
    layer.land("a", csv(1))
    table = layer.table("a", csv(*range(20), "1,2,3"))
    layer.miss()
    assert layer.clean().count("dropped") == 2
    assert layer.rows("SELECT to_regclass(%s), count(*) FROM rows_set_aside", table.view) == [
        (None, 0)
    ]
    layer.assert_consistent()
    back = layer.table("a", csv(*range(20), "1,2,3"))
    assert (back.version, back.view) == (3, table.view)
    assert layer.clean().tables == []


@pytest.mark.parametrize(
    "crawls",
    [
        {"days_ago": (35, 1)},
        {"days_ago": (29, 20, 10, 1)},
        {"days_ago": (80, 60, 45, 1)},
        {"complete": False},
        {"filtered": True},
        {"portal": "other"},
    ],
    ids=str,
)
def test_only_three_full_crawls_over_thirty_days_make_an_orphan(layer, crawls):
    layer.land("a", csv(1))
    layer.miss(**crawls)
    assert layer.clean().tables == []


def test_what_was_landed_by_hand_is_never_an_orphan(layer):
    layer.land("a", csv(1), by_hand=True)
    layer.land("a", csv(2))
    layer.miss()
    assert layer.clean().tables == []


def test_an_orphan_whose_view_is_in_use_stays(layer):
    table = layer.table("a", csv(1))
    layer.run(f"CREATE VIEW mine AS TABLE {table.view}")
    layer.miss()
    assert outcomes(layer.clean()) == {table.table: "public.mine depends on it"}


def test_a_member_that_left_its_file_goes_after_thirty_days(layer):
    gone = layer.table("z", {"gone.csv": csv(1)})
    layer.land("z", {"kept.csv": csv(2)})
    assert layer.clean().tables == []
    layer.run("UPDATE catalog_resources SET updated_at = now() - interval '31 days'")
    assert outcomes(layer.clean()) == {gone.table: "dropped"}
    assert layer.land("z", {"kept.csv": csv(2)}).status == "unchanged"


def test_max_drops_holds_and_a_half_swept_archive_lands_whole_again(layer):
    archive = {f"{n}.csv": csv(n) for n in range(3)}
    layer.land("z", archive)
    layer.miss()
    assert layer.clean(max_drops=2).count("dropped") == 2
    assert len(layer.land("z", archive).tables) == 3
    layer.assert_consistent()


def test_incident_the_sweep_dropped_a_marts_source(layer):
    named, matched, member, unused = (
        layer.table(source_id, content).table
        for source_id, content in (
            ("escuelas", csv(1)),
            ("censo::2022", csv(2)),
            ("z", {"one.csv": csv(3)}),
            ("censo", csv(4)),
        )
    )
    layer.miss()
    sql = (
        "SELECT 1 AS one FROM live_table('p::escuelas'), live_table('p::z'),"
        " live_tables_by_pattern('p::censo::*')"
    )
    assert outcomes(layer.clean(marts=[Mart("m", sql)])) == {
        **dict.fromkeys((named, matched, member), "mart m reads it"),
        unused: "dropped",
    }
    assert layer.refresh(sql).rows == 1


def test_incident_a_table_being_replaced_was_marked_missing(layer):
    replaced, dropped = (layer.table(name, csv(1), raw=False).table for name in ("a", "b"))
    layer.run(f"DROP TABLE {replaced}, {dropped} CASCADE")
    reports = []
    sweep = threading.Thread(target=lambda: reports.append(layer.clean(Sweep.ORPHANS)))
    with layer.session() as writer:
        lock_resources(writer, "p::a")
        writer.execute(f"CREATE TABLE {replaced} ()")
        sweep.start()
        # The sweep has seen both tables missing once it waits for the lock.
        while (
            sweep.is_alive()
            and not writer.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount
        ):
            time.sleep(0.01)
    sweep.join()
    assert reports[0].missing == ["p::b"]
    assert layer.rows("SELECT source_id, error_category FROM cached_datasets ORDER BY 1") == [
        ("a", None),
        ("b", "table_missing"),
    ]


def test_incident_a_stale_row_estimate_made_a_full_table_look_empty(layer):
    full, empty, _ = (layer.table("a", content).table for content in (csv(1, 2), csv(), csv(3)))
    layer.run("UPDATE raw_table_versions SET created_at = now() - interval '2 days'")
    layer.run("SELECT pg_stat_force_next_flush()")
    layer.run("SELECT pg_stat_reset()")
    layer.run("UPDATE pg_class SET reltuples = 0 WHERE oid = %s::regclass", full)
    assert layer.column(
        "SELECT n_live_tup FROM pg_stat_user_tables WHERE relid = %s::regclass", full
    ) == [0]
    assert outcomes(layer.clean(Sweep.EMPTY, min_size_mb=0.001)) == {empty: "dropped"}


def test_an_empty_table_must_also_be_old_large_and_superseded(layer):
    empty = layer.table("a", csv()).table
    anything = {"min_size_mb": 0, "min_age_hours": 0}
    assert layer.clean(Sweep.EMPTY, **anything).tables == []
    layer.land("a", csv(1))
    assert layer.clean(Sweep.EMPTY, min_size_mb=0).tables == []
    assert layer.clean(Sweep.EMPTY, min_age_hours=0).tables == []
    assert outcomes(layer.clean(Sweep.EMPTY, **anything)) == {empty: "dropped"}


def test_the_second_look_sees_a_landing_that_came_after_the_first(layer, monkeypatch):
    table = layer.table("a", csv(1))
    layer.miss()

    def land_first(db, source):
        with Layer(layer.url, layer.folder) as other:
            other.land("a", csv(1))
        lock_resources(db, source)

    monkeypatch.setattr(cleanup, "lock_resources", land_first)
    assert "stopped being a candidate" in outcomes(layer.clean())[table.table]
    assert layer.amounts(table.view) == [1]


def test_an_applied_clean_up_drops_only_what_its_dry_run_listed(layer):
    old = layer.table("a", csv(1))
    layer.run(f"CREATE VIEW mine AS TABLE {old.view}")
    layer.land("a", csv("many"))
    layer.run("DROP VIEW mine")
    policy = {"keep_last": 1, "soak_days": 0}
    kept = {old.table: f"{old.view} depends on it"}
    assert outcomes(layer.clean(apply=False, **policy)) == outcomes(layer.clean(**policy)) == kept
    assert outcomes(layer.clean(apply=False, **policy)) == {old.table: "would drop"}


def test_two_sweeps_count_their_drops_alike_in_a_dry_run(layer):
    versions(layer, 5)
    layer.miss()
    planned, done = (layer.clean(apply=apply, max_drops=2).tables for apply in (False, True))
    assert [each.action for each in done] == ["dropped"] * 4 + ["kept"]
    assert [each.reason for each in planned] == [each.reason for each in done]


def test_the_crawls_and_days_that_make_an_orphan_are_settings(layer):
    layer.land("a", csv(1))
    layer.miss(days_ago=(8, 1))
    assert layer.clean(missed_crawls=2).tables == layer.clean(missed_days=5).tables == []
    assert layer.clean(missed_crawls=2, missed_days=5).count("dropped") == 1
