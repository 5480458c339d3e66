from datetime import UTC, datetime
from decimal import Decimal

import pytest

from openarg_assets.errors import RawLayerError
from openarg_assets.landing.relations import Relation
from openarg_assets.query import arrow
from tests.openarg_assets.landing.layer import csv


def test_a_live_view_gives_only_the_columns_asked_for(layer, monkeypatch):
    monkeypatch.setattr(arrow, "BATCH_BYTES", 1)
    view = Relation.parse(layer.table("a", csv(1.5, 2, 3)).view)
    assert arrow.table_names(layer.db, "live") == [view.name]
    for _ in range(2):  # The rows that were not read do not get in the next query's way.
        with (
            arrow.snapshot(layer.db, [view]),
            arrow.read_table(layer.db, view, ["amount"]) as batches,
        ):
            assert next(batches).to_pylist() == [{"amount": Decimal("1.5")}]


def test_a_query_keeps_its_order_types_and_repeated_names(layer):
    query = "SELECT n, timestamptz '2024-02-01 00:00-03' AS n FROM generate_series(1, 2) n"
    with arrow.read_query(layer.db, query + " ORDER BY 1 DESC;") as batches:
        result = batches.read_all()
    assert (result.column_names, result[0].to_pylist()) == (["n", "n"], [2, 1])
    assert result[1][0].as_py() == datetime(2024, 2, 1, 3, tzinfo=UTC)
    with (
        pytest.raises(RawLayerError, match='"nope" does not'),
        arrow.read_query(layer.db, "TABLE nope"),
    ):
        pass


@pytest.mark.parametrize(
    ("values", "type_"),
    [
        ("2500000.5, 950.25, 5.551115123125783e-17", "double"),
        ("950.25, 5.551115123125783e-17", "double"),
        ("1e40, 2", "double"),
        ("'NaN', 2", "double"),
        ("0.30000000000000004, 2500000.5", "decimal128(38, 17)"),
        ("0.123456789012345678901234567891, 2", "decimal128(38, 30)"),
        ("123456789012345678901234567890123456, 2", "decimal128(38, 2)"),
    ],
)
def test_a_number_stays_a_number_and_is_exact_where_a_decimal_can_hold_it(layer, values, type_):
    with arrow.read_query(layer.db, f"SELECT unnest(ARRAY[{values}]::numeric[])") as batches:
        [column] = batches.read_all()
    assert str(column.type) == type_
    read = float if type_ == "double" else Decimal
    expected = [read(value.strip(" '")) for value in values.split(",")]
    assert column.to_pylist() == pytest.approx(expected, rel=0, abs=0, nan_ok=True)


def test_a_float_residue_leaves_a_column_fit_for_arithmetic(layer, cli):
    view = layer.table("a", csv(2500000.5, 950.25, "5.551115123125783e-17")).view
    found = cli("sql", f"SELECT max(amount) AS most, sum(amount * 100) AS n FROM {view}", "--json")
    assert found.json == [{"most": 2500000.5, "n": 250095075}]
    layer.refresh("SELECT amount FROM live_table('p::a')")
    assert layer.exported("max(amount)") == [(2500000.5,)]


def test_a_query_sees_one_moment_though_a_landing_comes_between_its_tables(layer, cli, monkeypatch):
    a, b = (layer.table(name, csv(1)).view for name in "ab")
    layer.refresh("SELECT 1 AS amount")
    read_table = arrow.read_table

    def after_a_landing(*arguments):
        layer.land("a", csv(2))
        layer.land("b", csv(2))
        layer.run("UPDATE mart.m SET amount = 2")
        return read_table(*arguments)

    monkeypatch.setattr(arrow, "read_table", after_a_landing)
    monkeypatch.setattr("openarg_assets.landing.live_views.LOCK_WAITS", (0.01,))
    query = f"SELECT a.amount AS a, b.amount AS b, m.amount AS m FROM {a} a, {b} b, mart.m m"
    assert cli("sql", query, "--json").json == [{"a": 1, "b": 1, "m": 1}]
