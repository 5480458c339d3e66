from datetime import UTC, datetime
from decimal import Decimal

import pytest

from openarg_assets.errors import RawLayerError
from openarg_assets.query import arrow
from tests.openarg_assets.landing.layer import csv


def test_a_live_view_gives_only_the_columns_asked_for(layer, monkeypatch):
    monkeypatch.setattr(arrow, "BATCH_BYTES", 1)
    name = layer.table("a", csv(1.5, 2, 3)).view.removeprefix("live.")
    assert arrow.table_names(layer.db, "live") == [name]
    assert arrow.table_columns(layer.db, "live", name)[:2] == ["name", "amount"]
    assert arrow.table_columns(layer.db, "live", 'No "such" table') == []
    for _ in range(2):  # The rows that were not read do not get in the next query's way.
        with arrow.read_table(layer.db, "live", name, ["amount"]) as batches:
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
