"""A kill at any step leaves the old state or the new, and the next run needs no help."""

import itertools
import resource
from operator import methodcaller

import psutil
import pytest

from openarg_assets.errors import DatabaseUnavailableError, ErrorCategory, RawLayerError
from openarg_assets.landing import registry
from tests.openarg_assets.landing.children import killed_at
from tests.openarg_assets.landing.layer import Layer, csv


@pytest.fixture(params=[7, pytest.param(1, marks=pytest.mark.exhaustive)], ids="every {}".format)
def each_kill(request, layer, in_worker, record_property):
    """For each step: prepare, kill a child there, and wait for Postgres to notice."""

    def kills(prepare):
        for count, step in enumerate(itertools.count(request.param // 2, request.param)):
            action = prepare(step)
            if not in_worker(killed_at, step, layer.url, layer.folder, action):
                assert count >= 2
                record_property("kill points", count)
                return
            layer.wait_until_alone()
            yield step, action

    return kills


def with_row_set_aside(amount):
    return csv(*[amount] * 20, "1,2,3")


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "cache"])
@pytest.mark.parametrize("new", [2, "two"], ids=["same columns", "other columns"])
def test_a_landing(layer, each_kill, raw, new):
    def state(step):
        views = layer.column(
            "SELECT 'live.' || view_name FROM catalog_resources"
            " WHERE source_identity = %s AND table_name IS NOT NULL ORDER BY 1",
            f"p::{step}",
        )
        return [set(layer.amounts(view)) for view in views]

    def prepare(step):
        layer.land(str(step), {"a.csv": csv(1), "b.csv": csv(1)}, raw=raw)
        members = {"a.csv": with_row_set_aside(new), "c.csv": csv(3)}
        return methodcaller("land", str(step), members, raw=raw)

    for step, action in each_kill(prepare):
        assert state(step) in ([{1}, {1}], [{new}, {3}])
        layer.assert_consistent()
        action(layer)
        assert state(step) == [{new}, {3}]
        assert layer.column(
            "SELECT count(*) FROM rows_set_aside WHERE resource_identity = %s", f"p::{step}::a.csv"
        ) == [1]


@pytest.mark.parametrize("more", ["", ", 1 AS more"], ids=["same columns", "other columns"])
def test_a_mart_refresh(layer, each_kill, more):
    def prepare(step):
        layer.land("a", csv(step, step))
        layer.refresh("SELECT amount FROM live_table('p::a')")
        layer.land("a", csv(-1, -1))
        return methodcaller("refresh", f"SELECT amount{more} FROM live_table('p::a')")

    for step, action in each_kill(prepare):
        assert layer.amounts("mart.m") in ([step, step], [-1, -1])
        assert layer.exported("amount") in ([(step,), (step,)], [(-1,), (-1,)])
        assert layer.tables("mart") == ["mart.m"]
        assert action(layer).error is None
        assert (layer.amounts("mart.m"), layer.exported("amount")) == ([-1, -1], [(-1,), (-1,)])


def test_a_clean_up(layer, each_kill):
    def prepare(step):
        layer.land(f"orphan {step}", csv(1))
        layer.miss()
        layer.land("a", csv(step, 1), by_hand=True)
        return methodcaller("clean", keep_last=1, soak_days=0)

    layer.land("a", csv(0), by_hand=True)
    for step, action in each_kill(prepare):
        layer.assert_consistent()
        assert layer.rows(
            "SELECT count(*) + (SELECT count(*) FROM cache_drop_audit) FROM raw_table_versions"
        ) == layer.rows("SELECT sum(last_version) FROM catalog_resources")
        action(layer)
        (kept,) = layer.tables()
        assert layer.amounts(kept) == sorted([step, 1])


def during_landing(monkeypatch, event):
    """Have `event` happen once the table is filled, and before it is registered."""
    register = registry.register

    def interrupted(db, arrival, *arguments):
        monkeypatch.undo()
        event(arrival)
        return register(db, arrival, *arguments)

    monkeypatch.setattr(registry, "register", interrupted)


def test_a_source_that_changes_while_it_is_read(layer, monkeypatch):
    view = layer.table("a", csv(1)).view
    during_landing(monkeypatch, lambda arrival: arrival.file.path.write_text(csv(2, 3)))
    with pytest.raises(RawLayerError, match="changed while it was read") as raised:
        layer.land("a", csv(2))
    assert raised.value.category is ErrorCategory.SOURCE_CHANGED
    assert layer.amounts(view) == [1]
    layer.assert_consistent()


def test_postgres_crashing_in_mid_load(private_postgres, tmp_path, monkeypatch):
    def crash(_):
        postmaster = psutil.Process(layer.db.info.backend_pid).parent()
        processes = [postmaster, *postmaster.children()]
        for process in processes:
            process.kill()
        psutil.wait_procs(processes, timeout=5)

    with Layer(private_postgres.start(), tmp_path) as layer:
        view = layer.table("a", csv(1)).view
        during_landing(monkeypatch, crash)
        with pytest.raises(DatabaseUnavailableError, match="Postgres is unavailable"):
            layer.land("a", csv(2))
    with Layer(private_postgres.start(), tmp_path) as layer:
        assert layer.amounts(view) == [1]
        layer.assert_consistent()
        assert layer.table("a", csv(2)).version == 2


@pytest.mark.skipif(not psutil.LINUX, reason="needs /dev/full")
def test_postgres_running_out_of_disk(private_postgres, tmp_path):
    url = private_postgres.start()
    with Layer(url, tmp_path) as layer:
        view = layer.table("a", csv(1)).view
        (path,) = layer.column("SELECT pg_relation_filepath('rows_set_aside')")
    file = private_postgres.data / path
    file.rename(tmp_path / "saved")
    file.symlink_to("/dev/full")
    with Layer(url, tmp_path) as layer, pytest.raises(DatabaseUnavailableError, match="No space"):
        layer.land("a", with_row_set_aside(2))
    (tmp_path / "saved").replace(file)
    with Layer(url, tmp_path) as layer:
        assert layer.amounts(view) == [1]
        layer.assert_consistent()
        assert layer.table("a", with_row_set_aside(2)).version == 2


def test_an_export_that_cannot_be_written_stays_due(layer, cli, home):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    home.marts.mkdir(exist_ok=True)
    (home.marts / "m.sql").write_text("SELECT md5(n::text) FROM generate_series(1, 20000) AS n")
    failed = cli.process("raw", "marts", preexec_fn=limit_file_size, exit_code=1)
    assert "mart m: its table is refreshed, but the export is not" in failed.stderr
    assert cli("raw", "marts", "--json").json[0]["status"] == "built"


def test_a_removal(layer, each_kill):
    def prepare(step):
        for name, amount in itertools.product("ab", (1, 2)):
            layer.land(name, csv(amount), portal=f"p{step}")
        layer.refresh(f"SELECT amount FROM live_table('p{step}::a')")
        return methodcaller("remove", f"p{step}")

    for _, action in each_kill(prepare):
        layer.assert_consistent()
        assert len(layer.tables()) in (0, 2, 4)
        action(layer)
        assert layer.tables() == layer.amounts("mart.m") == layer.lake.catalog.tables() == []
        assert not [*layer.folder.glob("lake/**/*.parquet")]
        assert layer.rows("SELECT count(*) FROM cache_drop_audit") == layer.rows(
            "SELECT sum(last_version) FROM catalog_resources"
        )
