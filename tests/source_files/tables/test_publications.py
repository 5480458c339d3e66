"""Tables laid out as statistics offices publish them. The figures are made up."""

import re

import pytest

from source_files.tables.options import Dialect
from tests.source_files.tables.reading import (
    advice_of,
    contents_of,
    names_of,
    notes_of,
    options_in,
    rows_of,
    workbook,
)

# The text, the columns' names, the rows, and what each row that is set aside is taken for.
LAYOUTS = {
    "a group row that repeats, and notes under a rule": (
        "Geburten;;\n;Jahr;Jahr\n;2001;2002\n15;1,0;0,9\n16;3,1;3,2\n_____\nAlter:\nder Mutter.\n",
        "column_1 jahr_2001 jahr_2002",
        "15|1.0|0.9 16|3.1|3.2",
        "title footnote footnote footnote",
    ),
    "years that open their groups, over quarters that are not all marked alike": (
        "Item,2004,,,2005,,,2006,,\n,Year,Half,,Year,Half,,Year,Half,\n"
        ",,I,II,,I*,II*,,I*,II*\nA,3,1,2,7,3,4,9,4,5\nB,4,2,2,8,4,4,7,2,5\n",
        "item " + " ".join(f"c_{y}_year c_{y}_half_i c_{y}_half_ii" for y in (2004, 2005, 2006)),
        "A|3|1|2|7|3|4|9|4|5 B|4|2|2|8|4|4|7|2|5",
        "",
    ),
    "notes between rules of stars": (
        "Fach;n\nHerz;1\nLunge;2\n\n*****\nFußnoten\n*****\n",
        "fach n",
        "Herz|1 Lunge|2",
        "footnote footnote footnote",
    ),
    "remarks are no labels of groups": (
        "note,sex,n\nrevised,M,1\n,F,2\nlate,M,4\n,F,5\n",
        "note sex n",
        "revised|M|1 |F|2 late|M|4 |F|5",
        "",
    ),
    "names in quotes, between spaces": (
        '"name" "n"\n"Bad Ems" 1\n"Ulm" 2\n', "name n", "Bad Ems|1 Ulm|2", ""
    ),
    "a base year, a legend and numbered notes": (
        'Prices\n\nProduct,May 2023,June 2023\n,2002=100,\nFood,1.5,2.5\nFuel,3.5,4.5\n\n'
        'Symbol legend:\n.., not available\n\nFootnotes:\n1,"This table replaces another."\n',
        "product may_2023 june_2023",
        "Food|1.5|2.5 Fuel|3.5|4.5",
        "title metadata footnote footnote footnote footnote",
    ),
    "a series under its description": (
        "Title,GDP\nCDID,ABMI\nRelease date,15-02-2024\nImportant notes,\n1955,54\n1956,55\n",
        "title gdp",
        "1955|54 1956|55",
        "metadata metadata metadata",
    ),
    "series whose descriptions repeat their titles": (
        "Rates\nTitle,Cash,Bills\nDescription,Cash,Bills\nUnits,Per cent,Per cent\n\n"
        "Source,Bank,Bank\n2019-07-31,3.8,3.9\n2019-08-31,3.7,#\n" + "2019-09-30,3.6,3.5\n" * 3,
        "title cash bills",
        "2019-07-31|3.8|3.9 2019-08-31|3.7|" + " 2019-09-30|3.6|3.5" * 3,
        "title metadata metadata metadata",
    ),
    "a total above a series is a record": (
        "year,n\nTotal,9\n1955,4\n1956,5\n", "year n", "Total|9 1955|4 1956|5", ""
    ),
    "the rows' name under the columns', and flags": (
        "TIME,2020,\nGEO (Labels),,\nBE,5.8,b\nBG,6.1,p\n,,\nFlags:,,\nb,break in time series,\n",
        "time_geo_labels c_2020 column_3",
        "BE|5.8|b BG|6.1|p",
        "footnote footnote",
    ),
    "labels under codes": (
        "GEO_ID,B01E,B01M\nGeography,Estimate,Margin\n04US01,50,1\n04US02,73,2\n",
        "geo_id b01e b01m",
        "04US01|50|1 04US02|73|2",
        "metadata",
    ),
    "tags": ("place,n\n#adm1,#affected\nA,1\nB,2\n", "place n", "A|1 B|2", "metadata"),
    "words in the first record": (
        "name,score,rank\nA,withheld,unranked\nB,5,1\nC,6,2\n",
        "name score rank",
        "A|withheld|unranked B|5|1 C|6|2",
        "",
    ),
    "comments": ("# see x, y, z\n#\nyear,a,b\n1959,1,2\n", "year a b", "1959|1|2", "title title"),
    "a preamble as wide as the table": (
        "Station,Kew\nHeight,25\n\ndate,rain\n2019-01-01,1\n2019-01-02,2\n2019-01-03,3\n",
        "date rain",
        "2019-01-01|1 2019-01-02|2 2019-01-03|3",
        "title title",
    ),
    "quarters by number": (
        ",2019,,,,2020\nItem,1,2,3,4,1\nGDP,9,8,7,6,5\nTax,5,3,3,4,5\n",
        "item c_2019_1 c_2019_2 c_2019_3 c_2019_4 c_2020_1",
        "GDP|9|8|7|6|5 Tax|5|3|3|4|5",
        "",
    ),
    "headings centred over their groups": (
        ",,Men,,,Women,,\nplace,n,p,se,n,p,se,All\nA,1,2,3,4,5,6,7\n",
        "place men_n men_p men_se women_n women_p women_se all",
        "A|1|2|3|4|5|6|7",
        "",
    ),
    "wrapped headings": (
        ",Number of,Mean\nRegion,homes,rent\nA,9,2\nB,8,3\n",
        "region number_of_homes mean_rent",
        "A|9|2 B|8|3",
        "",
    ),
    "a heading with a line break": (
        'place,"Men\nall",,Women,\n,n,p,n,p\nA,9,2,3,4\nB,8,2,3,4\n',
        "place men_all_n men_all_p women_n women_p",
        "A|9|2|3|4 B|8|2|3|4",
        "",
    ),
    "no header, and no figures": (
        "A,Rawson,open\nB,Trelew,shut\nC,Rawson,open\n",
        "column_1 column_2 column_3",
        "A|Rawson|open B|Trelew|shut C|Rawson|open",
        "",
    ),
    "a short header": (
        "name,city\nA,Rawson,open\nB,Trelew,open\nC,Gaiman,open\n",
        "name city column_3",
        "A|Rawson|open B|Trelew|open C|Gaiman|open",
        "",
    ),
    "R's row names": ("n\tarea\nA\t1\t2\nB\t3\t4\n", "column_1 n area", "A|1|2 B|3|4", ""),
    "commas in one column": ("firm\nA, Inc.\nB, Ltd.\n", "firm", "A, Inc. B, Ltd.", ""),
    "a cell cut in two where the header ends in a separator": (
        "town,note,\nA,ok,\nB,big, old\nC,big, old,\nD,ok,\n",
        "town note",
        "A|ok D|ok",
        "too_long too_long",
    ),
    "a cell cut in two before an empty one": (
        "name,n,note\nA,1,\nB, Jr,2,\nC,3,\n", "name n note", "A|1| C|3|", "too_long"
    ),
    "a remark beside the figures": (
        "town,n,\nA,1,\nB,2,revised\nC,3,\n", "town n column_3", "A|1| B|2|revised C|3|", ""
    ),
    "figures that look like years": (
        "town,2019,2020\nA,1,2\nB,3,4\n\nC,1987,2010\nD,7,8\n",
        "town c_2019 c_2020",
        "A|1|2 B|3|4 C|1987|2010 D|7|8",
        "",
    ),
    "a first column that is just mostly blank": (
        "flag,kind,n\nnew,a,1\n,a,2\n,b,2\nnew,a,3\n,b,4\n",
        "flag kind n",
        "new|a|1 |a|2 |b|2 new|a|3 |b|4",
        "",
    ),
    "records without figures after a gap": (
        "school,a,b\nS,1,2\n\nNew school 1,,\nThe Old Mill School,,\n*Annex,,\n",
        "school a b",
        "S|1|2 New school 1|| The Old Mill School|| *Annex||",
        "",
    ),
    "numbered notes with no gap": (
        "Title\nt,a,b\nA,1,2\n1 The figures for 2020 have been revised.,,\n2 See the annex,,\n",
        "t a b",
        "A|1|2",
        "title footnote footnote",
    ),
    "fields that are named like a series' description": (
        "Fields\n\nfield,type,use\nid,int,key\nDescription,text,free\nFrequency,text,coded\n",
        "field type use",
        "id|int|key Description|text|free Frequency|text|coded",
        "title",
    ),
    "a subject that is named like a series' description": (
        "Title\nt,a,b\nFrequency,late,lost\nA,1,2\nB,3,4\n",
        "t a b",
        "Frequency|late|lost A|1|2 B|3|4",
        "title",
    ),
    "figures between a description and its series": (
        "Title\nyear,a,b\nUnit,t,t\nBase,5,6\n2019,1,2\n2020,3,4\n",
        "year a b",
        "Base|5|6 2019|1|2 2020|3|4",
        "title metadata",
    ),
    "a nil return": (
        "Gifts\n\nday,name,gift\nNil return,,\n", "day name gift", "Nil return||", "title"
    ),
    "a first record that counts": (
        "Title\nid,a,b\n1,2,3\n2,x,5\n3,4,7\n4,6,9\n", "id a b", "1|2|3 2|x|5 3|4|7 4|6|9", "title"
    ),
    "a first record with no figures, under time": (
        "TIME,2020,2021\nBE,:,:\nBG,1,2\n", "time c_2020 c_2021", "BE|:|: BG|1|2", ""
    ),
    "labels that are sentences": (
        "q,y,n\nDo you own a car or van,5,6\nDo you have any other comments to make,,\n",
        "q y n",
        "Do you own a car or van|5|6 Do you have any other comments to make||",
        "",
    ),
    "a legend under long labels, before a source": (
        "sector,n\nMakers of goods for the home and the garden,1\nFarms,2\n\n"
        "These are not final.,\n\nSource: us,\n",
        "sector n",
        "Makers of goods for the home and the garden|1 Farms|2",
        "footnote footnote",
    ),
    "an open age group in a tall header": (
        "town,Men,,Women,\n,young,65+,young,65+\nA,1,2,3,4\nB,4,5,9,7\n",
        "town men_young men_65 women_young women_65",
        "A|1|2|3|4 B|4|5|9|7",
        "",
    ),
    "a link beside the title": (
        "Housing,,Back to contents\n,starts,sales\n2024-04-30,66,11\n2024-05-31,13,12\n",
        "column_1 starts sales",
        "2024-04-30|66|11 2024-05-31|13|12",
        "title",
    ),
    "three languages above the years": (
        "Kunta;Väki;;Muutos\nKommun;Folk;;Ändring\nTown;People;;Change\n;2020;2021;%\n"
        "A;292;297;1,5\nB;237;239;0,8\nC;194;195;0,4\nD;207;209;1,1\n",
        "kunta_kommun_town vaki_folk_people_2020 vaki_folk_people_2021 muutos_andring_change",
        "A|292|297|1.5 B|237|239|0.8 C|194|195|0.4 D|207|209|1.1",
        "",
    ),
    "headings wrapped over many rows": (
        ",Number,Size\n,of,of\n,all,each\nState,homes,home\n,(1),(2)\nA,18,2.5\nB,25,2.7\nC,26,2.6\n",
        "state number_of_all_homes size_of_each_home",
        "A|18|2.5 B|25|2.7 C|26|2.6",
        "metadata",
    ),
    "a list between a title and two notes": (
        "Our towns\n\ntown\nA\nB\nC\nD\nE\n\nNote: all\n\nSource: us\n",
        "town",
        "A B C D E",
        "title footnote footnote",
    ),
    "a list of codes": ("A0103\nA0104\nB2200\n", "column_1", "A0103 A0104 B2200", ""),
    "a list under a name with a year": ("icd2019\nA0103\nA0104\n", "icd2019", "A0103 A0104", ""),
    "records of fixed width": (
        "IL00040000000012317Cook\nIL00040000000022317Lake\n",
        "column_1",
        "IL00040000000012317Cook IL00040000000022317Lake",
        "",
    ),
    "a payment with no label": ("to,paid\nA,1\nB,2\n,9\n", "to paid", "A|1 B|2 |9", ""),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(read, layout):
    text, names, rows, set_aside = LAYOUTS[layout]
    table = read(text)
    assert names_of(table) == names.split()
    assert " ".join(map("|".join, rows_of(table))) == rows
    assert [row.kind.name.lower() for row in table.set_aside] == set_aside.split()
    assert contents_of([read(text, **options_in(table.dialect.as_toml()))]) == contents_of([table])


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("Rates,,\n,active,employed", "\nPeople,,\n,all,working", "column_1 all working"),
        ("town,2019,2020", "town,2020,2021", "town c_2020 c_2021"),
        (",2019,2020", "\n,2021,2022", "column_1 c_2021 c_2022"),
        (",2019,\nt,n,n2", "\n,2021,2020\nt,n,n", "t c_2021_n c_2020_n"),
        ("town,a,b", "town,b,a", "town b a"),
        ("town,a,b", "Source: us,,\n\nSchools,,\nplace,c,d", "place c d"),
    ],
)
@pytest.mark.parametrize("count", [2, 200])
def test_a_second_header_starts_a_table(read_all, small_blocks, first, second, names, count):
    text = f"{first}\n" + "A,1,2\n" * count + f"{second}\n" + "B,3,4\n" * count + "Note: x,,\n"
    one, two = tables = read_all(text)
    assert (rows_of(one), rows_of(two)) == ([["A", "1", "2"]] * count, [["B", "3", "4"]] * count)
    assert (two.part, names_of(two), one.warnings) == ("block 2", names.split(), [])
    stated = options_in("".join(table.dialect.as_toml(table.part) for table in tables))
    assert contents_of(read_all(text, **stated)) == contents_of(tables)
    [warning] = read_all(text, earlier={"": one.columns})[0].warnings
    assert "now lands by itself as the part 'block 2'" in str(warning)


def test_records_after_a_blank_row_are_no_other_table(read):
    assert not read("name,office\nAna,North\nLuis,South\n\nEva,North\nJuan,East\n").notes


def test_a_header_that_may_be_cut_short_is_a_warning(read):
    text = "Kept by,,,,the registry\nas,of,,this,spring\n" + "A,x,p,y,q\nB,z,r,w,s\n"
    assert "leaves columns unnamed; set header_rows" in notes_of(read(text))


@pytest.mark.parametrize("right", ["town,n", "school,pupils"])
def test_tables_side_by_side(read, read_all, right):
    text = f"town,n,,{right}\nA,1,,X,7\nB,2,,Y,8\nC,3,,,\n"
    assert "set side_by_side" in notes_of(read(text))
    assert "side_by_side" not in notes_of(read(text, side_by_side=False))
    first, second = read_all(text, side_by_side=True)
    assert (first.part, first.row_count, names_of(first)) == ("", 3, ["town", "n"])
    assert (second.part, second.row_count, names_of(second)) == ("table 2", 2, right.split(","))
    assert (rows_of(second), second.notes) == ([["X", "7"], ["Y", "8"]], [])


@pytest.mark.parametrize(
    "header", ["town,n,town,n", "town,n,town,pupils", "Men,,Women,\ntown,n,town,n", ",n,,n"]
)
def test_tables_side_by_side_with_nothing_between_them(read, read_all, header):
    text = f"{header}\nA,1,X,7\nB,2,Y,8\nC,3,,\n"
    assert "set side_by_side" in notes_of(read(text))
    first, second = read_all(text, side_by_side=True)
    assert rows_of(first) == [["A", "1"], ["B", "2"], ["C", "3"]]
    assert rows_of(second) == [["X", "7"], ["Y", "8"]]


@pytest.mark.parametrize(
    "text",
    [
        "town,a,b,,c,d\nA,1,2,,4,3\nB,5,6,,7,8\n",
        "town,a,,b,c\nA,1,,,4\nB,5,,,8\n",
        "town,2019,flag,2020,flag,n\nA,1,p,3,e,1\nB,5,e,7,p,2\n",
        "Men,,Women,\ntown,n,town,n\nA,1,A,7\nB,2,B,8\n",
    ],
)
def test_groups_of_columns_are_no_other_table(read, text):
    assert not read(text).notes


def test_a_total_that_recurs_is_a_category(read):
    assert not read("kind,year,n\nA,2020,1\nTotal,2020,1\nTotal,2021,3\n").notes


FRONT_MATTER = {
    "Cover": [["Statistics"], ["Pupils by town"], ["June 2023"]],
    "Contents": [["Pupils", 1], ["Schools", 2]],
    "Sheet3": [
        ["Sums"],
        ["Go up."],
        [],
        ["Revisions"],
        ["Are rare."],
        [],
        ["Mail", "us"],
        [],
        ["Kew"],
    ],
}
PUPILS = [["town", "n"], ["A", 1], ["B", 2]]


def test_front_matter_is_set_aside_with_a_table(read):
    skipped = []
    table = read(workbook(**FRONT_MATTER, Data=PUPILS, Notes=[["See", "us"]]), skipped=skipped)
    assert (table.part, len(skipped), len(table.front_matter)) == ("Data", 4, 12)
    *_, last = table.front_matter
    assert last[:3] == (1, "is on sheet 'Notes', which holds no table", ["See", "us"])


def test_sheets_that_only_resemble_front_matter_land(read_all):
    lists = {"Index": PUPILS, "Towns": [["Our towns"], [], ["town"], *[[n] for n in "ABCDE"]]}
    assert [table.part for table in read_all(workbook(**lists))] == ["Index", "Towns"]
    [alone] = read_all(workbook(Cover=FRONT_MATTER["Cover"]))
    book = workbook(Data=PUPILS, Cover=FRONT_MATTER["Cover"])
    for wanted in (
        {"parts": {"Cover": Dialect(header_rows=(1,))}},
        {"earlier": {"Cover": alone.columns}},
    ):
        assert [table.part for table in read_all(book, **wanted)] == ["Data", "Cover"]


LONG_NAME = "Agency for the Supervision of Weights and Measures in the District of"


@pytest.mark.parametrize(
    ("name", "rows", "count"),
    [
        ("Contacts", [["office", "mail"], ["North", "n@x.org"], ["South", "s@x.org"]], 2),
        ("Notes", [["mark", "meaning"], ["p", "It may change."], ["r", "It has changed."]], 2),
        ("Index", [["code", "name"], [11, "Farms"], [21, "Mines"]], 2),
        ("Index", [["town"], *[[n] for n in "ABCD"]], 4),
        ("Contents", [["mineral", "mg"], ["Iron", 2.5], ["Zinc", 1.1]], 2),
        ("Towns", [["town"], *[row for n in "ABCD" for row in ([n], [n * 2], [])]], 8),
        ("Bodies", [["Name of body"], *[[f"{LONG_NAME} {n}"] for n in "ABCDEFGH"]], 8),
    ],
)
def test_a_short_table_of_text_is_no_front_matter(read_all, name, rows, count):
    _, table = read_all(workbook(Data=PUPILS, **{name: rows}))
    assert (table.part, table.row_count) == (name, count)


def test_a_workbook_whose_zip_disagrees_with_itself_on_a_date(read):
    book = bytearray(workbook(Data=[["town", "n"], ["A", 1]]))
    for header in re.finditer(b"PK\3\4", bytes(book)):
        book[header.start() + 10] ^= 1
    assert rows_of(read(bytes(book))) == [["A", "1"]]


def test_headings_deep_in_a_large_file(read, small_blocks):
    ages = "".join(f"age {n},1,2\n" for n in range(200))
    text = f"age,a,b\nMen,,\n{ages}Women,,\n{ages}"
    table = read(text, **options_in(advice_of(read(text))))
    assert [row[-1] for row in rows_of(table)] == ["Men"] * 200 + ["Women"] * 200


@pytest.mark.parametrize(
    ("options", "names", "firsts"),
    [
        ({"header_rows": (1, 3)}, "a_x b_y", "p q"),
        ({"header_rows": (3,)}, "x y", "p q"),
        ({"header_rows": (), "keep_all_rows": True}, "column_1 column_2", "a c x p q"),
        ({"comment_rows": (2, 3)}, "a b", "p q"),
        ({"comment_labels": ("c", "p")}, "a b", "x q"),
        ({"comment_char": "c", "footer_rows": 1}, "a b", "x p"),
    ],
)
def test_stated_rows_and_nothing_is_lost(read, options, names, firsts):
    table = read("a,b\nc,d\nx,y\np,r\nq,s\n\n", **options)
    assert (names_of(table), [row[0] for row in rows_of(table)]) == (names.split(), firsts.split())
    assert table.row_count + len(table.set_aside) + len(options.get("header_rows", [1])) == 5


def test_all_rows_can_be_kept(read):
    rows = ["id,kg", ",net", "1,5", "Total,5", "", "West lab,", "*Annex,", "Source: us,"]
    table = read("\n".join(rows), keep_all_rows=True)
    assert (list(map(",".join, rows_of(table))), len(table.set_aside)) == (
        [*filter(None, rows[1:])],
        0,
    )


@pytest.mark.parametrize(
    ("quoted", "options"),
    [
        ("'x; y''s'", {}),
        ("|x; y's|", {"quote_char": "|"}),
        ("x\\; y's", {"escape_char": "\\"}),
    ],
)
def test_other_quoting_in_a_large_file(read, small_blocks, quoted, options):
    table = read("id;name;path\n" + f"1;{quoted};C:\\data\n" * 400, delimiter=";", **options)
    assert rows_of(table) == [["1", "x; y's", "C:\\data"]] * 400


def test_quotes_after_a_backslash(read, small_blocks):
    row = '2,"the \\"old\\" mill"\n'
    assert rows_of(read("id,name\n" + row)) == [["2", 'the "old" mill']]
    late = "id,name\n" + "1,x\n" * 400 + row
    assert "set escape_char" in notes_of(read(late))
    assert rows_of(read(late, escape_char="\\"))[-1] == ["2", 'the "old" mill']
    assert rows_of(read('id,path\n1,"C:\\data\\"\n')) == [["1", "C:\\data\\"]]
