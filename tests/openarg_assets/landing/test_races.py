from operator import methodcaller

import pytest

from openarg_assets.marts import refresh, sources
from tests.openarg_assets.landing.children import race
from tests.openarg_assets.landing.layer import Layer, csv

MART = "SELECT amount FROM live_table('p::a')"


def test_eight_processes_get_distinct_versions_and_leave_one_live(
    postgres_url, tmp_path, in_worker
):
    """FR-003. The database is empty, so they race to create the registry too."""
    landings = [methodcaller("land", "a", csv(n)) for n in range(8)]
    assert in_worker(race, postgres_url, tmp_path, landings) == [0] * 8
    with Layer(postgres_url, tmp_path) as layer:
        tables = layer.tables()
        assert [table[-2:] for table in tables] == [f"v{n}" for n in range(1, 9)]
        assert sorted(map(layer.amounts, tables)) == [[n] for n in range(8)]
        (view,) = layer.column("SELECT 'live.' || viewname FROM pg_views WHERE schemaname = 'live'")
        assert layer.amounts(view) == layer.amounts(tables[-1])
        layer.assert_consistent()


def test_one_file_loaded_four_times_at_once_lands_once(layer, in_worker):
    landings = [methodcaller("land", "a", csv(1))] * 4
    assert in_worker(race, layer.url, layer.folder, landings) == [0] * 4
    assert len(layer.tables()) == 1


def keep_landing(layer):
    for n in range(1, 16):
        assert (
            layer.table("a", csv(n, -n) if n % 4 else csv(n + 0.5, -n - 0.5)).view_blocked_by == []
        )


def keep_cleaning(layer):
    for _ in range(15):
        layer.clean(keep_last=1, soak_days=0)


def keep_querying(layer):
    (view,) = layer.column("SELECT 'live.' || view_name FROM catalog_resources")
    layer.db.prepare_threshold = None
    for _ in range(150):
        for relation in (view, "mart.m"):
            assert layer.rows(f"SELECT count(*), sum(amount) FROM {relation}") == [(2, 0)]


def keep_refreshing(layer):
    for _ in range(3):
        assert layer.refresh(MART, force=True).error is None


@pytest.mark.parametrize("rounds", [1, pytest.param(20, marks=pytest.mark.exhaustive)])
def test_landings_refreshes_clean_ups_and_queries_side_by_side(layer, in_worker, rounds):
    layer.land("a", csv(0, 0))
    layer.refresh(MART)
    actions = [keep_landing, keep_querying, *[keep_cleaning, keep_refreshing] * 2]
    for _ in range(rounds):
        assert in_worker(race, layer.url, layer.folder, actions) == [0] * len(actions)
        layer.assert_consistent()
        layer.refresh(MART)
        assert layer.amounts("mart.m") == [-15, 15]
        assert layer.exported() == [(-15,), (15,)]


def after_resolving(monkeypatch, layer, event):
    def resolve(*arguments):
        monkeypatch.undo()
        source = sources.resolve(*arguments)
        with Layer(layer.url, layer.folder) as other:
            event(other)
        return source

    monkeypatch.setattr(refresh, "resolve", resolve)


def test_a_landing_during_a_refresh_leaves_the_mart_due(layer, monkeypatch):
    layer.land("a", csv(1))
    after_resolving(monkeypatch, layer, methodcaller("land", "a", csv(2)))
    assert [layer.refresh(MART).status for _ in range(3)] == ["built", "built", "unchanged"]
    assert layer.amounts("mart.m") == [2]


def test_a_source_dropped_during_a_refresh_is_resolved_again(layer, monkeypatch):
    def replace_source(other):
        other.land("a", csv(2))
        other.clean(keep_last=1, soak_days=0)

    layer.land("a", csv(1))
    after_resolving(monkeypatch, layer, replace_source)
    assert layer.refresh(MART).status == "built"
    assert layer.amounts("mart.m") == [2]


@pytest.mark.exhaustive
def test_a_pattern_over_more_tables_than_one_transaction_may_lock(private_postgres, tmp_path):
    with Layer(private_postgres.start(), tmp_path) as layer:
        layer.run("ALTER SYSTEM SET max_locks_per_transaction = 10")
        layer.run("ALTER SYSTEM SET max_connections = 10")
    private_postgres.stop()
    with Layer(private_postgres.start(), tmp_path) as layer:
        for n in range(560):
            layer.land(f"year::{n}", csv(n))
        built = layer.refresh("SELECT amount FROM live_tables_by_pattern('p::year::*')")
        assert (built.error, built.gaps) == (None, [])
        assert layer.amounts("mart.m") == list(range(560))
