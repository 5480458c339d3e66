"""One suite for every catalog back end."""

import pytest
from msgspec.structs import replace

from catalog_layout.errors import (
    CatalogError,
    DeclarationError,
    UnknownTableError,
)
from catalog_layout.schema.tables import Column
from tests.catalog_layout import children
from tests.catalog_layout.examples import COUNTS, DAILY, TOTALS, entry, with_columns

AWKWARD = ["a/b", "a=b", " a b ", "Ñandú", "007", "7", "..", "%2F", "it's", "A", "a", "é" * 1024]


@pytest.fixture
def catalog(any_lake):
    return any_lake.catalog


def test_tables_are_looked_up_exactly(catalog):
    typed = with_columns(DAILY, a="decimal(38,10)", b="varchar[]", c="timestamp", d="binary")
    catalog.declare([typed, replace(COUNTS, folder="a-b")])
    assert catalog.table("lab", "input-clean", "daily") == typed
    for tributary, folder in [("la", "daily"), ("lab", "dail"), ("lab", "a_b")]:
        with pytest.raises(UnknownTableError):
            catalog.table(tributary, "input-clean", folder)


def test_adding_a_column_is_the_only_change_in_place(catalog):
    catalog.register([entry(COUNTS, "s")])
    wider = with_columns(COUNTS, n="bigint", note="string")
    catalog.declare([wider])
    for changed, cause in [
        (COUNTS, "note would be dropped"),
        (with_columns(COUNTS, n="double", note="string"), "from BIGINT to DOUBLE"),
        (replace(wider, partition_keys=(Column("site"),)), "partition keys"),
    ]:
        with pytest.raises(DeclarationError, match=cause):
            catalog.declare([changed])
    assert catalog.tables() == [wider]
    assert catalog.partitions(wider) == [entry(wider, "s")]


@pytest.mark.parametrize(("table", "values"), [(COUNTS, ("s",)), (TOTALS, ())])
def test_registering_again_replaces_a_partition(catalog, table, values):
    first = entry(table, *values, parameters={"by": "first"})
    second = entry(table, *values, files=(), adopted=True)
    catalog.register([first])
    assert catalog.partitions(table) == [first]
    catalog.register([second])
    assert catalog.get(table, [values]) == [second]
    catalog.unregister([second])
    catalog.unregister([second])
    assert catalog.count(table) == 0


def test_the_last_partition_is_not_registered_after_a_refusal(catalog):
    catalog.register([entry(COUNTS, "s")])
    changed = with_columns(COUNTS, n="string")
    with pytest.raises(DeclarationError):
        catalog.register([entry(changed, "s"), entry(DAILY, "s", "2026-01-01")])
    assert catalog.partitions(DAILY) == []


def test_any_value_round_trips_and_filters_exactly(catalog):
    catalog.register([entry(DAILY, value, "2026-01-01") for value in AWKWARD])
    assert [p.values[0] for p in catalog.partitions(DAILY)] == sorted(AWKWARD)
    for value in AWKWARD:
        assert catalog.partitions(DAILY, {"sample": [value]}) == [entry(DAILY, value, "2026-01-01")]


def test_filters_on_any_keys(catalog):
    days = ["2026-01-01", "2026-01-02"]
    catalog.register([entry(DAILY, sample, day) for sample in ("a", "ab", "b") for day in days])

    def found(**filters):
        return [f"{p.values[0]}{p.values[1][-1]}" for p in catalog.partitions(DAILY, filters)]

    assert found(sample=["a", "b", "c"]) == ["a1", "a2", "b1", "b2"]
    assert found(day=days[1:]) == ["a2", "ab2", "b2"]
    assert found(sample=["ab"], day=days) == ["ab1", "ab2"]
    assert found(sample=[]) == []
    assert found(sample=["b", *map(str, range(1200))]) == ["b1", "b2"]


def test_more_partitions_than_fit_one_batch(catalog):
    many = [entry(COUNTS, f"{number:04}") for number in range(130)]
    catalog.register(many)
    catalog.register(many)
    assert catalog.get(COUNTS, [(f"{number:04}",) for number in range(1100)]) == many
    catalog.unregister(many[20:])
    assert catalog.partitions(COUNTS) == many[:20]


def test_a_dropped_table_takes_only_its_own_partitions(catalog):
    sibling = replace(COUNTS, folder="counts0")
    catalog.register([entry(COUNTS, "s"), entry(sibling, "s")])
    catalog.drop(COUNTS)
    assert catalog.tables() == [sibling]
    catalog.declare([COUNTS])
    assert (catalog.count(COUNTS), catalog.count(sibling)) == (0, 1)


def test_the_limits_of_glue_hold_everywhere(catalog):
    for partition in [
        entry(COUNTS, ""),
        entry(COUNTS, "x" * 1025),
        entry(DAILY, "s", "1/2/2026"),
        entry(COUNTS, "s", parameters={"note": "x" * 512_001}),
    ]:
        with pytest.raises(CatalogError):
            catalog.register([partition])
    assert catalog.tables() == []


def test_sixteen_processes_lose_nothing(processes, any_lake):
    processes.race(children.register_own_and_shared, 16)
    *own, shared = any_lake.catalog.partitions(COUNTS)
    assert own == [entry(COUNTS, sample) for sample in sorted(f"own-{n}" for n in range(16))]
    assert shared in [entry(COUNTS, "shared", files=(f"{n}.parquet",)) for n in range(16)]
