import threading

import pytest

from openarg_assets.errors import RawLayerError
from openarg_assets.landing import live_views
from openarg_assets.landing.live_views import LONG_QUERY, catch_up
from tests.openarg_assets.landing.layer import csv

both_modes = pytest.mark.parametrize("raw", [True, False], ids=["raw", "cache"])


@both_modes
def test_a_users_view_survives_same_added_and_reordered_columns(layer, raw):
    view = layer.table("a", csv(1), raw=raw).view
    layer.run(f"CREATE VIEW mine AS SELECT * FROM {view}")
    for amount, content in enumerate(
        (csv(2), "amount,extra,name\n3,x,y\n", "name,extra,amount\ny,x,4\n"), 2
    ):
        assert layer.table("a", content, raw=raw).view_blocked_by == []
        assert layer.amounts("mine") == [amount]
    assert layer.column(f"SELECT extra FROM {view}") == ["x"]


@both_modes
def test_changed_types_land_and_the_blocked_view_catches_up_later(layer, raw):
    view = layer.table("a", csv(1), raw=raw).view
    layer.run(f"CREATE VIEW mine AS SELECT amount FROM {view}")
    for text in ("many", "few"):
        new = layer.table("a", csv(text), raw=raw)
        assert new.view_blocked_by == ["public.mine"]
        assert (layer.amounts(new.table), layer.amounts("mine")) == ([text], [1])
    layer.clean(keep_last=1, soak_days=0)
    assert layer.amounts("mine") == [1]
    assert layer.column("SELECT view_blocked_by FROM catalog_resources") == [["public.mine"]]

    layer.run("DROP VIEW mine" if raw else f"DROP VIEW {view} CASCADE")
    catch_up(layer.db, "p")
    assert layer.amounts(view) == ["few"]
    assert layer.column("SELECT view_blocked_by FROM catalog_resources") == [None]
    assert [t for t in layer.tables("public") if t.startswith("public.cache_p")] == (
        [] if raw else [new.table]
    )


@both_modes
def test_changed_columns_keep_the_views_grants(layer, raw):
    view = layer.table("a", csv(1), raw=raw).view
    layer.run(f"GRANT SELECT ON {view} TO pg_monitor")
    layer.land("a", csv("many"), raw=raw)
    assert layer.amounts(view) == ["many"]
    assert layer.column("SELECT has_table_privilege('pg_monitor', %s, 'SELECT')", view) == [True]


def test_a_view_on_a_cache_table_is_never_broken_or_left_stale(layer):
    cache = layer.table("a", csv(1), raw=False).table
    layer.run(f"CREATE VIEW mine AS SELECT amount FROM {cache}")
    layer.land("a", csv(2), raw=False)
    with pytest.raises(RawLayerError, match=r"would break public\.mine"):
        layer.land("a", csv("many"), raw=False)
    assert layer.amounts("mine") == [2]


def test_a_vanished_member_with_a_dependent_keeps_its_view(layer):
    gone = layer.table("z", {"gone.csv": csv(1)})
    layer.run(f"CREATE VIEW mine AS SELECT amount FROM {gone.view}")
    layer.land("z", {"other.csv": csv(2)})
    assert layer.amounts("mine") == [1]
    assert layer.column(
        "SELECT view_blocked_by FROM catalog_resources WHERE table_name IS NULL"
    ) == [["public.mine"]]


def test_a_landing_waits_for_a_short_reader(layer):
    view = layer.table("a", csv(1)).view
    with layer.session() as reader:
        reader.execute(f"SELECT * FROM {view}")
        finish = threading.Timer(0.4, reader.commit)
        finish.start()
        assert layer.table("a", csv(2)).view_blocked_by == []
        finish.join()
    assert layer.amounts(view) == [2]


def test_an_endless_reader_delays_only_the_view(layer, monkeypatch):
    monkeypatch.setattr(live_views, "LOCK_WAITS", (0.05, 0.05))
    view = layer.table("a", csv(1)).view
    with layer.session() as reader:
        reader.execute(f"SELECT * FROM {view}")
        new = layer.table("a", csv(2))
        assert (new.version, new.view_blocked_by) == (2, [LONG_QUERY])
        assert layer.amounts(view) == [1]
    assert layer.table("a", csv(2)).view_blocked_by == []
    assert layer.amounts(view) == [2]
