"""A name belongs to a header, wherever its column stands."""

import re
from itertools import permutations

import pytest

from source_files.errors import SourceError
from source_files.tables.table import ColumnType, SourceColumn
from tests.source_files.tables.reading import names_of, notes_of

LONG = "Number of households that received the winter heating allowance during the year"


@pytest.fixture
def table_of(read):
    def table_of(headers, **options):
        row = ";".join("7" for _ in headers)
        return read(f"{';'.join(headers)}\n{row}\n{row}\n", max_name_bytes=63, **options)

    return table_of


@pytest.fixture
def names(table_of):
    def names(headers, **options):
        return {column.header: column.name for column in table_of(headers, **options).columns}

    return names


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (["Importe ($)", "2024", "Имя", "%"], "importe c_2024 имя pct"),
        (["Casos", "Casos (%)", "Casos ($)"], "casos casos_pct casos_dollar"),
        (["< 5", "> 5", "5+"], "lt_5 gt_5 c_5_plus"),
        (["Año", "ano", "ano_2"], "ano_[0-9a-f]{6} ano ano_2"),
        (["Name", "NAME"], "name_[0-9a-f]{6} name_[0-9a-f]{6}"),
        ([f"{LONG} 2022", f"{LONG} 2023"], "number_of.*_year_2022_.{6} number_of.*_year_2023_.{6}"),
        ([LONG, "x"], "number_of_households_that_received_the_winter_heating_allowance x"),
    ],
)
def test_names_come_from_headers_in_any_order(names, headers, expected):
    named = names(headers)
    assert re.fullmatch(expected, " ".join(named.values()))
    assert len(set(named.values())) == len(headers)
    assert max(len(name.encode()) for name in named.values()) <= 63
    assert all(names(list(order)) == named for order in permutations(headers))


def test_a_long_header_has_one_name_among_any_rivals(names):
    first, second = (names([f"{LONG} {year}", f"{LONG} {year + 1}"]) for year in (2022, 2023))
    assert first[f"{LONG} 2023"] == second[f"{LONG} 2023"]
    assert len({*first.values(), *second.values()}) == 3


def test_a_repeated_header_is_named_for_the_one_it_follows(table_of):
    table = table_of(["Men", "%", "Women", "%"])
    assert (names_of(table), table.notes) == (
        ["men", "pct_after_men", "women", "pct_after_women"],
        [],
    )


def test_only_headers_that_nothing_tells_apart_are_numbered(table_of):
    table = table_of(["a", "a", "", "a_2", "xmin"], reserved_names=frozenset({"xmin"}))
    assert names_of(table) == ["a", "a_3", "column_3", "a_2", "xmin_2"]
    assert "column a_3 is numbered by position" in notes_of(table)


def test_a_header_keeps_the_name_that_it_had_and_no_other_takes_it(names):
    had = {"Casos (%)": "casos", "Total": "casos_2"}
    earlier = {"": [SourceColumn(name, header, ColumnType.BIGINT) for header, name in had.items()]}
    named = names(["Casos", "Total", "Casos (%)"], earlier=earlier)
    assert re.fullmatch("casos_[0-9a-f]{6}", named.pop("Casos"))
    assert named == had


def test_a_name_that_passes_to_another_header_is_a_warning(table_of):
    earlier = {"": table_of(["town", f"{LONG} 2022"]).columns}
    (note,) = table_of(["Town", f"{LONG} 2023"], earlier=earlier).notes
    assert (note.severity, note.values) == ("warning", (f"{LONG} 2023", f"{LONG} 2022"))


def test_stated_names_win_and_go_with_the_option(table_of, read):
    stated = table_of(["a", "b", "c"], field_names=("Town name", "c"))
    assert names_of(stated)[:2] == ["town_name", "c"]
    assert names_of(table_of(["a", "b"], earlier={"": stated.columns})) == ["a", "b"]
    with pytest.raises(SourceError, match="has 2 columns, and 3 field_names"):
        read('[{"a": 1, "b": 2}]', field_names=("x", "y", "z"))
