"""What a sheet shows besides its values: merged cells, formats, raised figures and formulas."""

import io
import re
import zipfile
from functools import partial

import openpyxl
import pytest
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from source_files.tables.options import Dialect
from tests.source_files.tables.reading import (
    edited,
    names_of,
    notes_of,
    ods_cell,
    opendocument,
    rows_of,
    tables_in,
    types_of,
    workbook,
)


def sheet(rows, merged=(), formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_merged_label_stands_on_each_row_and_a_merged_figure_on_one(read):
    rows = [["area", "code", "sex", "n", "all"], ["A", 101, "m", 1, 3], [None, None, "f", 2]]
    rows += [[None, 102, "x", 4, 4], ["B", 103, "y", 5, 5]]
    table = read(sheet([[], *([None, *row] for row in rows)], ["B3:B4", "C3:C4", "F3:F4"]))
    assert list(map("|".join, rows_of(table))) == [
        "A|101|m|1|3",
        "A|101|f|2|",
        "|102|x|4|4",
        "B|103|y|5|5",
    ]
    assert "line 3: '3' is merged over several rows" in notes_of(table)


@pytest.mark.parametrize(
    ("groups", "last"), [(["Pupils", "Staff"], "d"), ([2019, 2020], "c_2020_d")]
)
def test_names_that_stand_by_themselves_take_only_a_period_from_above(read, groups, last):
    rows = [[None, groups[0], None, groups[1]], ["town", *"abcd"], ["A", 1, 2, 3, 4]]
    assert names_of(read(sheet(rows, ["B1:C1", "D1:E1"])))[-1] == last


def test_a_merged_heading_stands_over_its_range_alone(read):
    rows = [["Place", "Sex", None, None], [None, "Men", "Women", "Homes"], ["A", 1, 2, 3]]
    assert names_of(read(sheet(rows, ["A1:A2", "B1:C1"]))) == [
        "place",
        "sex_men",
        "sex_women",
        "homes",
    ]


@pytest.mark.parametrize(
    ("number", "number_format", "kind", "shown"),
    [
        (2124, "00000", "text", "02124"),
        (21240001, "00000\\-0000", "text", "02124-0001"),
        (501, "[<=99999]00000;00000\\-0000", "text", "00501"),
        (1234, '"0"#', "text", "01234"),
        (12345, "000", "bigint", "12345"),
        (2.5, "00", "numeric", "2.5"),
        (7, "0", "bigint", "7"),
        (7, "0.00", "bigint", "7"),
    ],
)
def test_a_code_keeps_the_zeros_that_its_format_shows(read, number, number_format, kind, shown):
    table = read(sheet([[None, "n", "zip"], [None, 5, number]], formats={"C2": number_format}))
    assert (types_of(table)[1], rows_of(table)) == (kind, [["5", shown]])


def test_a_raised_call_to_a_footnote_does_not_join_the_figure(read):
    raised = CellRichText("120", TextBlock(InlineFont(vertAlign="superscript"), "3"))
    book = sheet([["town", "n"], ["A", raised], ["B", 7]])
    assert rows_of(read(book))[0] == ["A", "120³"]
    assert rows_of(read(book, bare_number=False))[0] == ["A", "120"]


@pytest.mark.parametrize(
    ("saved", "landed"), [(b"<v/>", ""), (b"<v>0</v>", ""), (b"<v>2</v>", "2")]
)
def test_formulas(read, saved, landed):
    book = sheet([["town", "n", "twice"], ["A", 1, "=B2*2"]])
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        empty = re.search(rb"<v ?/>|<v></v>", archive.read("xl/worksheets/sheet1.xml"))[0]
    table = read(edited(book, "xl/worksheets/sheet1.xml", empty, saved))
    assert rows_of(table) == [["A", "1", landed]]
    assert ("no saved result are NULL: 1, first in cell C2" in notes_of(table)) == (not landed)


def test_merged_cells_and_codes_in_opendocument(read):
    text = partial(ods_cell, 'office:value-type="string"')
    code = ods_cell('office:value-type="float" office:value="501"', "00501")
    rows = [
        text("area") + text("zip"),
        ods_cell('office:value-type="string" table:number-rows-spanned="2"', "A") + code,
        "<table:covered-table-cell/>" + code,
    ]
    assert rows_of(read(opendocument(rows))) == [["A", "00501"]] * 2


def test_merged_cells_codes_and_raised_figures_in_xls(read):
    page = (book := xlwt.Workbook()).add_sheet("Data")
    for column, header in enumerate(["area", "zip", "n"], 1):
        page.write(1, column, header)
    page.write_merge(2, 3, 1, 1, "A")
    for row in (2, 3):
        page.write(row, 2, 501, xlwt.easyxf(num_format_str="00000"))
    page.write_rich_text(2, 3, ["120", ("3", xlwt.easyfont("escapement superscript"))])
    book.save(saved := io.BytesIO())
    assert rows_of(read(saved.getvalue())) == [["A", "00501", "120³"], ["A", "00501", ""]]


def test_options_for_some_sheets(read_all):
    rows = [["a", "b"], ["x", "y"], ["p", "q"]]
    parts = {"Table *": Dialect(header_rows=(2,))}
    tables = read_all(workbook(**{"Table 1": rows, "Other": rows}), parts=parts)
    assert list(map(names_of, tables)) == [["x", "y"], ["a", "b"]]


def test_a_sheet_of_many_chunks(read):
    rows = [[n, f"place {n}", *[1.5] * 48] for n in range(2500)]
    header = ["id", "place", *(f"m{n}" for n in range(48))]
    table = read(workbook(Data=[header, *rows[:1500], header, *rows[1500:], ["Source: us"]]))
    assert [row[0] for row in rows_of(table)] == list(map(str, range(2500)))
    assert [row.line for row in table.set_aside] == [1502, 2503]


@pytest.mark.parametrize("name", ["a.xls", "a.ods", "a.csv", "a.XLSX"])
def test_a_workbook_is_read_whatever_its_name(tmp_path, name):
    (path := tmp_path / name).write_bytes(workbook(Data=[["town", "n"], ["A", 1]]))
    assert [rows_of(table) for table in tables_in(path)] == [[["A", "1"]]]
