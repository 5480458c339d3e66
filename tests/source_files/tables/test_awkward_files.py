"""Real and written files that once landed wrong, with the results that the corpus states."""

import json

import pytest

from source_files.errors import SourceError
from tests.source_files.tables.reading import (
    advice_of,
    contents_of,
    names_of,
    notes_of,
    options_in,
    rows_of,
    tables_in,
    types_of,
)


@pytest.fixture
def tables(corpus):
    def tables(name, folder="awkward", **options):
        return {t.part: t for t in tables_in(corpus / folder / name, max_name_bytes=63, **options)}

    return tables


@pytest.mark.parametrize(
    ("name", "names", "rows", "set_aside"),
    [
        ("header-ends-in-separator.csv", "town kind note", "A|park|ok, D|gym|ok", [3, 4]),
        (
            "r-write-table.tsv",
            "column_1 pop area",
            "Alfa|10|2, Beta|20|3, Gamma|30|4, Delta|40|5",
            [],
        ),
        ("dotted-codes.csv", "code label", "1.1|Food, 1.2|Drink, 1.10|Tobacco, 2.1|Clothes", []),
        ("postcodes.xlsx", "zip share", "02124|0.5, 00501|0.25", []),
        ("single-quotes.csv", "id name n", "1|Elm; North|3, 2|Oak|4, 3|Ash|5", []),
        (
            "backslash-quotes.csv",
            "id note n",
            '1|the "old" mill|4, 2|plain|5, 3|a 5" pipe|6, 4|end|7',
            [],
        ),
    ],
)
def test_small_files(tables, name, names, rows, set_aside):
    (table,) = tables(name).values()
    assert names_of(table) == names.split()
    assert ", ".join(map("|".join, rows_of(table))) == rows
    assert [row.line for row in table.set_aside] == set_aside
    assert name not in ("dotted-codes.csv", "postcodes.xlsx") or types_of(table)[0] == "text"


@pytest.mark.parametrize(
    ("name", "names", "count", "first"),
    [
        ("one-column.csv", "company", 4, "Acme, Inc."),
        ("short-header.csv", "name city column_3 column_4", 4, "Alfa"),
        ("rows-after-a-gap.csv", "school pupils teachers", 32, "S0"),
    ],
)
def test_no_record_becomes_a_header_or_a_footnote(tables, name, names, count, first):
    table = tables(name)[""]
    assert (names_of(table), table.row_count, rows_of(table)[0][0]) == (names.split(), count, first)


def test_merged_labels_and_a_block_of_footnotes(tables):
    (table,) = tables("fbi-merged-labels.xlsx").values()
    areas = [row[0] for row in rows_of(table)]
    assert len(areas) == 198
    assert all(areas) and areas[::3] == areas[1::3] == areas[2::3]
    assert areas[-1] == "Puerto Rico⁹"
    assert [row.line for row in table.set_aside] == [1, 2, 3, *range(204, 215)]
    assert set(types_of(table)[2:]) == {"bigint", "numeric"}


def test_rows_of_metadata(tables):
    table = tables("abs-time-series.xls")["Data1"]
    assert (table.row_count, types_of(table)) == (284, ["date"] + ["numeric"] * 27)
    assert [row.line for row in table.set_aside] == list(range(2, 11))


def test_a_header_of_four_rows(tables):
    table = tables("ons-tourism.xls")["Table 5"]
    measures = [name.split("_")[-2:] for name in names_of(table) if name.endswith("sa")]
    assert measures == [
        [m, s] for m in ("earnings", "expenditure", "balance") for s in ("nsa", "sa")
    ]
    assert rows_of(table)[13][:2] == ["", "Feb"]
    filled = tables("ons-tourism.xls", **options_in(advice_of(table)))["Table 5"]
    assert rows_of(filled)[13][:2] == ["2013", "Feb"]


def test_stacked_years(tables):
    assert [(t.part, names_of(t), rows_of(t)) for t in tables("stacked-years.xlsx").values()] == [
        ("Sheet", ["town", "c_2019", "c_2020"], [["A", "1", "2"], ["B", "3", "4"]]),
        ("Sheet/block 2", ["town", "c_2021", "c_2022"], [["A", "5", "6"], ["B", "7", "8"]]),
    ]


def test_thousands(tables):
    table = tables("va-thousands.csv")[""]
    assert types_of(table)[3:] == ["bigint"] * 6
    assert [row[3] for row in rows_of(table)[:2]] == ["6718", "776"]


def test_names_follow_their_headers(tables):
    for name in ("casos_2021.csv", "casos_2022.csv"):
        named = {column.header: column.name for column in tables(name)[""].columns}
        assert (named["Casos"], named["Casos (%)"]) == ("casos", "casos_pct")
    (_, of_2022, first), (_, second, of_2024) = (
        names_of(tables(f"long-names-v{version}.csv")[""]) for version in (1, 2)
    )
    assert first == second
    assert len({of_2022, first, of_2024}) == 3


def test_unsaved_formulas(tables):
    (note,) = tables("unsaved-formulas.xlsx")["Sheet"].notes
    assert note.severity == "warning"
    assert "no saved result" in str(note)


@pytest.mark.parametrize("name", ["one-page.json", "esri-one-page.json"])
def test_one_page_is_refused(tables, name):
    with pytest.raises(SourceError, match="is one page of a longer reply"):
        tables(name)


def test_a_stray_byte_is_refused_by_its_line(tables):
    with pytest.raises(SourceError, match="line 502"):
        tables("one-stray-byte.csv")
    assert "Córdoba 0" in rows_of(tables("one-stray-byte.csv", encoding="utf-8+cp1252")[""])[0]


def test_a_whole_esri_reply(corpus, read):
    reply = json.loads((corpus / "awkward/esri-one-page.json").read_text())
    del reply["exceededTransferLimit"]
    table = read(json.dumps(reply))
    assert (names_of(table), table.row_count) == (["n", "p", "geometry"], 2)


def test_a_fee_schedule_as_text_and_as_a_workbook(tables):
    for name in ("2025-addendum-b.txt", "2025-addendum-b.xlsx"):
        (table,) = tables(name, "medicare").values()
        assert (table.row_count, types_of(table)[5:11]) == (18_682, ["numeric"] * 6)
        assert "column national_unadjusted_copayment has NULL for '.'" in notes_of(table)


@pytest.mark.parametrize(
    ("name", "count", "types", "warned", "rows_after", "types_after"),
    [
        ("one-word-row.csv", 2000, "bigint text text", "line 22", 2000, "bigint text bigint"),
        ("stray-quote-pair.csv", 6, "bigint text text bigint", "look like records", 12, ""),
        ("record-after-total.csv", 14, "text bigint", "line 14", 13, ""),
        ("update-stamp.csv", 13, "text bigint bigint", "Total to date", 12, ""),
        ("series-id-rows.csv", 14, "text text text", "idBank", 12, "text numeric text"),
        ("flag-rows.csv", 24, "text bigint" + " text" * 3, "Codes", 12, "text" + " bigint" * 4),
        ("dash-is-zero.csv", 12, "text bigint bigint bigint", "may mean zero", 12, ""),
        (
            "blank-records-under-headings.csv",
            15,
            "text bigint bigint",
            "'2019'",
            12,
            "text" + " bigint" * 3,
        ),
    ],
)
def test_one_warning_whose_advice_settles_it(
    tables, name, count, types, warned, rows_after, types_after
):
    table = tables(name, "layouts")[""]
    [warning] = table.warnings
    assert (table.row_count, types_of(table)) == (count, types.split())
    assert warned in str(warning)
    options = options_in(advice_of(table)) | {"earlier": {"": table.columns}, "keeps_types": False}
    after = tables(name, "layouts", **options)[""]
    assert (after.row_count, types_of(after)) == (rows_after, (types_after or types).split())
    assert not after.warnings
    rows = rows_of(after)
    assert name != "record-after-total.csv" or rows[-1] == ["Unknown", "31"]
    assert name != "dash-is-zero.csv" or rows[0] == ["Alder", "0", "10", "10"]
    assert "headings" not in name or [r[3] for r in rows] == sorted(["2019", "2020", "2021"] * 4)


@pytest.mark.parametrize(
    ("name", "count", "labels"),
    [
        ("sparse-first-column.csv", 2000, 500),
        ("remark-on-january.csv", 36, 3),
        ("first-record-in-words.csv", 2001, 2001),
        ("long-last-label.csv", 13, 13),
        ("letter-codes.csv", 31, 31),
    ],
)
def test_every_record_lands_and_blanks_stay(tables, name, count, labels):
    table = tables(name, "layouts")[""]
    assert (table.row_count, sum(bool(row[0]) for row in rows_of(table))) == (count, labels)
    assert "_section" not in names_of(table)
    assert "2A" not in advice_of(table)


@pytest.mark.parametrize(
    ("name", "options", "types", "row"),
    [
        ("trailing-minus.csv", {}, "text numeric", ["00789", "-12.50"]),
        ("trailing-minus.csv", {"bare_number": False}, "text numeric", ["00789", "-12.50"]),
        ("year-dot-month.csv", {}, "text numeric", ["2023.12", "135.5"]),
        ("midnight-as-24.csv", {}, "timestamp bigint", ["2024-03-15 24:00", "34"]),
    ],
)
def test_values_keep_their_meaning(tables, name, options, types, row):
    table = tables(name, "layouts", **options)[""]
    assert (types_of(table), rows_of(table)[-1]) == (types.split(), row)


def test_tall_headers(tables):
    numbered = tables("column-numbers.xlsx", "layouts")["T"]
    assert (numbered.row_count, names_of(numbered)[:2]) == (12, ["item", "northland_both_amount"])
    wrapped = names_of(tables("header-word-spreads.xlsx", "layouts")["T"])
    assert wrapped[2:8] == [
        "county_fips_code",
        "name",
        "year",
        "labor_force",
        "employed",
        "unemployed",
    ]


@pytest.mark.parametrize(
    "name",
    [
        "awkward/abs-time-series.xls",
        "awkward/fbi-merged-labels.xlsx",
        "awkward/ons-tourism.xls",
        "awkward/single-quotes.csv",
        "layouts/update-stamp.csv",
        "medicare/2027-tables-1a-1e.txt",
        "portal/indec_sh_ipc_aperturas.xls",
        "portal/mx_presupuesto_2011.csv",
        "portal/uk_nhs_utf16.csv",
    ],
)
def test_the_printed_dialect_gives_the_same_tables(corpus, name):
    found = tables_in(corpus / name)
    options = options_in("".join(table.dialect.as_toml(table.part) for table in found))
    assert contents_of(tables_in(corpus / name, **options)) == contents_of(found)
