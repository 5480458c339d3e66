"""Titles, headers and footnotes, as people lay them out."""

import pytest

from source_files.errors import SourceError, UnsupportedFormatError
from tests.source_files.tables.reading import names_of, notes_of, rows_of

TABLE = "place,year,total\nSalta,2020,5\nJujuy,2021,7\n"
ROWS = [["Salta", "2020", "5"], ["Jujuy", "2021", "7"]]


@pytest.mark.parametrize(
    "above",
    [
        "Schools by province\n",
        "Schools by province,,\n,,\n",
        "\n\n,Schools,\nIn thousands\n\n",
        "Schools, by province\n",
        "Updated:,2024-05-01\nOwner:,Ministry\n",
        "Updated,2024-05-01,\n,,\n",
        "Schools, by province, by year\n\n",
        "Schools, by province, by year, in all\n\n",
        "# exported\n",
        "2024\n",
    ],
)
def test_titles_are_skipped_and_recorded(read, above):
    table = read(above + TABLE)
    assert (names_of(table), rows_of(table)) == (["place", "year", "total"], ROWS)
    assert "is a title" in notes_of(table)


@pytest.mark.parametrize(
    "below",
    [
        "Fuente: INDEC\n",
        ",,\nSource:,Ministry,\n",
        "\nFuente: INDEC, censo, 2010, provisorio\n",
        "(1) Provisional data,,\n* Estimated,,\n",
        "\nFigures may not add up, as they are rounded\nSee the annex\n",
        "\nPrinted on:,2024-05-01,\n",
    ],
)
def test_footnotes_are_skipped_and_recorded(read, below):
    table = read(TABLE + below)
    assert rows_of(table) == ROWS
    assert {row.reason for row in table.set_aside} == {"is a footnote"}


@pytest.mark.parametrize(
    "below",
    [
        "Tierra del Fuego,,\n",
        "\nTierra del Fuego,2022,\n",
        "* Chaco,,9\n",
        "Nota: provisional,2022,9\n",
        "\n15,,\n",
        "\nNorthern provinces,,\nChaco,2022,9\n",
        "Total,,12\n",
    ],
)
def test_last_rows_that_may_be_data_land(read, below):
    assert rows_of(read(TABLE + below)) == ROWS + [
        line.split(",") for line in below.split("\n") if line
    ]


@pytest.mark.parametrize(
    ("text", "names", "first_row"),
    [
        ("place,2019,2020\nSalta,1,2\n", "place c_2019 c_2020", "Salta,1,2"),
        (",2019,2020\nSalta,1,2\n", "column_1 c_2019 c_2020", "Salta,1,2"),
        ("age,1,2,3\nSalta,9,4,2\n", "age c_1 c_2 c_3", "Salta,9,4,2"),
        ("Place,Zone,N\n\nSalta,NOA,unknown\nA,B,1\nC,D,2\n", "place zone n", "Salta,NOA,unknown"),
        ("Updated,2024-05-01\nplace,zone,kind\nSalta,NOA,x\n", "place zone kind", "Salta,NOA,x"),
        ("Owner:,Us,\nplace,2019,2020\nSalta,1,2\n", "place c_2019 c_2020", "Salta,1,2"),
        (",total\n0,5\n1,7\n", "column_1 total", "0,5"),
        (",name\nx,Salta\ny,Jujuy\n", "column_1 name", "x,Salta"),
        ("id,,,\n1,2,x,4\n5,6,y,8\n", "id column_2 column_3 column_4", "1,2,x,4"),
        ("a,,c\nx,y,z\nu,v,w\n", "a column_2 c", "x,y,z"),
        ("a,,c\nx,y,s/d\nu,v,3\nu,v,4\n", "a column_2 c", "x,y,s/d"),
        ("Salta,5,1.5\nJujuy,7,2.5\n", "column_1 column_2 column_3", "Salta,5,1.5"),
        ("Salta,5,s/d\nJujuy,7,2.5\nChaco,9,1.5\n", "column_1 column_2 column_3", "Salta,5,s/d"),
        ("2024-01-01,5\n2024-01-02,7\n", "column_1 column_2", "2024-01-01,5"),
        ("name\nSalta\nJujuy\n", "name", "Salta"),
        ("name\nPerez, Ana\nLi\nGomez, Eva\nWu\n", "name", None),
        ("rate\n1,5\n2,25\n", "rate", "1.5"),
        ("a,b,c,d\n1,,,\n2,,,\n", "a b c d", "1,,,"),
        (",a,b,,\n,1,2,,\n", "a b", "1,2"),
        ("a,b\n1,2,\n3,4,\n", "a b", "1,2"),
        (
            "place,Men,,Women,\n,2019,2020,2019,2020\nSalta,1,2,3,4\nJujuy,5,6,7,8\n",
            "place men_2019 men_2020 women_2019 women_2020",
            "Salta,1,2,3,4",
        ),
        (
            ",Men,,Women,\nplace,n,pct,n,pct\nSalta,1,2,3,4\nJujuy,5,6,7,8\n",
            "place men_n men_pct women_n women_pct",
            "Salta,1,2,3,4",
        ),
        (
            "place,Sex,,\n,All,Men,Women\nSalta,3,1,2\nJujuy,11,5,6\n",
            "place sex_all sex_men sex_women",
            "Salta,3,1,2",
        ),
    ],
)
def test_headers(read, text, names, first_row):
    table = read(text)
    assert names_of(table) == names.split()
    assert all(row.reason == "is a title" for row in table.set_aside)
    assert first_row is None or rows_of(table)[0] == first_row.split(",")


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("id,kg\n1,5\nid,kg\n2,7\n", 3, "repeats the header"),
        ("Weights\nid,kg\n1,5\n2,7\nTotal,12\n", 5, "is a total"),
        ("id,weight\n,kg\n1,5\n2,7\n", 2, "gives units"),
        ("id,kg\n---,---\n1,5\n2,7\n", 2, "gives units"),
        ("id,kg\n1,5\n9,9,9\n2,7\n", 3, "has 3 cells, and the header 2"),
        ('id,kg\n1,5\n9,"9\n2,7\n', 3, "quote that does not close"),
        ('id,kg\n1,5\n9,"9\n2,"7"\n', 3, "quote that does not close"),
        ('id,kg\n1,5\n2,7\n3,"cut of', 4, "quote that does not close"),
    ],
)
def test_rows_set_aside(read, text, line, reason):
    table = read(text)
    assert rows_of(table) == [["1", "5"], ["2", "7"]]
    (row,) = (row for row in table.set_aside if row.line > 1)
    assert row.line == line
    assert reason in row.reason


def test_a_header_alone_is_a_table_without_rows(read):
    table = read("a,b\n")
    assert (names_of(table), table.row_count) == (["a", "b"], 0)


@pytest.mark.parametrize("text", ["Not Found", "Access denied\n", ",,\n,,\n", "Error, try again\n"])
def test_text_without_a_table_is_refused(read, text):
    with pytest.raises(UnsupportedFormatError, match=r"^download: "):
        read(text)


def test_a_header_that_no_row_fits_is_refused(read):
    with pytest.raises(SourceError, match="no row fits the header; line 2 has 3 cells"):
        read("a,b\n1,2,5\n3,4,5\n")
