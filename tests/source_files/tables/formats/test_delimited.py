"""CSV as it is really saved, in small files and in the blocks of large ones."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from source_files.errors import LimitError, SourceError
from source_files.tables.formats import delimited
from source_files.tables.layout import reader
from tests.source_files.tables.reading import names_of, rows_of

ROWS = [[str(n), f"place {n}", 'a "b"; c,\td|e'] for n in range(300)] + [["300", "Neuquén", "€"]]


def saved(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([["id", "place", "note"], *rows])
    return text.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_any_way_of_saving_gives_the_same_table(read, small_blocks, encoding, separator, line_end):
    table = read(saved(ROWS, delimiter=separator, lineterminator=line_end).encode(encoding))
    assert (names_of(table), rows_of(table)) == (["id", "place", "note"], ROWS)


def test_regular_rows_of_a_large_file_are_parsed_in_blocks(read, small_blocks, monkeypatch):
    singly = []
    take_row = reader.Reader._take_row
    monkeypatch.setattr(reader.Reader, "_take_row", lambda b, r: singly.append(r) or take_row(b, r))
    assert read(saved(ROWS * 4)).row_count == 1204
    assert len(singly) < 130


@pytest.mark.parametrize("rows", [500, 1000, 3000, 20_000])
@pytest.mark.parametrize("ending", ["", "\n" * 1000, ",,\n" * 100], ids=len)
def test_padded_footnotes_are_found_at_any_size(read, rows, ending):
    data = [[str(n), f"place {n}", "a remark of some length"] for n in range(rows)]
    notes = [[f"Nota {n % 10}: provisional", "", ""] for n in range(200)]
    table = read(saved(data + notes) + ending)
    assert (rows_of(table), len(table.set_aside)) == (data, 200)


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ('1,5" pipe,x', ["1", '5" pipe', "x"]),
        ('1,"Hello" she said,x', ["1", '"Hello" she said', "x"]),
        ('1,"School "San Martin"",x', ["1", 'School "San Martin"', "x"]),
        ('1,"a, "b" and "c" too","x"', ["1", 'a, "b" and "c" too', "x"]),
        ('1, "a, b" , x ', ["1", "a, b", "x"]),
        ('1,"a\nb" ,x', ["1", "a\nb", "x"]),
        ('1,"a\r\n\r\nb",\\N', ["1", "a\r\n\r\nb", "\\N"]),
        ("1,a\0b,x", ["1", "ab", "x"]),
        ("1,a", ["1", "a", ""]),
        ("1,a,x,,", ["1", "a", "x"]),
    ],
)
def test_an_odd_row_deep_in_a_file(read, small_blocks, line, cells):
    before, after = saved(ROWS), saved(ROWS).partition("\n")[2]
    assert rows_of(read(f"{before}{line}\n{after}")) == [*ROWS, cells, *ROWS]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_line_numbers_count_blank_lines_and_lines_inside_cells(read, small_blocks, line_end):
    lines = ["sep=;", "a;b"] + ['1;"x', 'y"', ""] * 300 + ["1;2;3"] + ["1;2"] * 300 + ["a;b", "1;2"]
    table = read(line_end.join(lines))
    assert [row.line for row in table.set_aside] == [903, 1204]
    assert table.row_count == 601


def test_a_cell_of_megabytes_lands(read):
    cell = "line, of text\n" * 250_000 + "end"
    assert rows_of(read(saved([*ROWS, ["1", cell, "x"], *ROWS])))[301] == ["1", cell, "x"]


def test_a_stated_encoding_overrides(read):
    assert rows_of(read("a,b\n1,Güemes\n".encode("cp850"), encoding="cp850")) == [["1", "Güemes"]]
    with pytest.raises(SourceError, match=r"download, line 2: byte 0x81 .* state the file's"):
        read("a,b\n1,Güemes\n".encode("cp850"))


def test_limits(read, monkeypatch):
    with pytest.raises(LimitError, match="more than 20,000 columns"):
        read(",".join(["a"] * 20_001) + "\n")
    monkeypatch.setattr(delimited, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(LimitError, match="a line of more than"):
        read("a,b\n1," + "x" * (5 << 20))


CELLS = st.text('ab1 ,;"\n\r\t\\é', max_size=8).map(lambda text: f"<{text}>")


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=12))
def test_whatever_pythons_writer_saves_is_read_back(read, small_blocks, rows):
    rows = ROWS[:120] + rows * 20
    assert rows_of(read(saved(rows))) == rows
