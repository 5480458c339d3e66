"""One cause gives one warning, and pasting the TOML that it ends in gives the right table."""

import pytest

from source_files.tables.options import Dialect
from tests.archives import zipped
from tests.source_files.tables.reading import advice_of, options_in, rows_of, workbook

FIGURES = "".join(f"T{n},{n + 100},{n + 200}\n" for n in range(5))
LANDED = " ".join(line.replace(",", "|") for line in FIGURES.split())

# The text, the line that the warning names, and each table's rows once its advice is followed.
CASES = {
    "NO_HEADER": ("job,10,50,75\nA,1,2,3\n", 1, "A|1|2|3"),
    "STRAY_HEADING": (",Age,,All\ntown,young,old,ages\nA,1,2,3\nB,4,5,9\n", 1, "A|1|2|3 B|4|5|9"),
    "ODD_ROWS": (f"t,a,b\nCode,B01,B02\n{FIGURES}Total,1,2\nLost,3,4\n", 2, f"{LANDED} Lost|3|4"),
    "STRAY_ROWS that say Unit": (f"town,a,b\nUnit,net,gross\n{FIGURES}", 2, LANDED),
    "STRAY_ROWS after a gap": (f"town,a,b\n\nElm,closed,closed\n{FIGURES}", 3, LANDED),
    "STRAY_ROWS after a later gap": (
        f"t,a,b\n{FIGURES}\nElm,closed,closed\n{FIGURES}",
        8,
        f"{LANDED} {LANDED}",
    ),
    "TOTAL_LANDED under years": ("year,n\n2019,5\n2020,6\nTotal,11\n", 4, "2019|5 2020|6"),
    "LIKE_NOTES with a letter": (f"t,a,b\n{FIGURES}a) Estimated,,\n", 7, LANDED),
    "ONLY_FOOTNOTES": ("goal\n\n1) Homes\n2) Roads\n", 3, "1) Homes 2) Roads"),
    "OTHER_DELIMITER": ("a~b\n1~2\n3~4\n", None, "1|2 3|4"),
    "OTHER_DELIMITER of spaces": ("a  b  c\n1  2  3\n4 5 6\n", None, "1|2|3 4|5|6"),
    "OPEN_QUOTES": ('a,b\n1,"x\n2,y\n', 2, '1|"x 2|y'),
    "SWALLOWED_ROWS": ('a,b,c\n1,"x,5\n2,y,6\n3,z",7\n', 2, '1|"x|5 2|y|6 3|z"|7'),
    "STRAY_ROWS of units": (f"town,a,b\n,net,gross\n{FIGURES}", 2, LANDED),
    "STRAY_ROWS of codes": (f"town,a,b\nCode,B01,B02\n{FIGURES}", 2, LANDED),
    "STRAY_ROWS that count": ("t,a,b,c,d\nA,1,2,3,4\nUlm,9,8,7,6\n", 2, "Ulm|9|8|7|6"),
    "STRAY_ROWS of numbers": (f"town,a,b\n1,2,3\n{FIGURES}", 2, LANDED),
    "STRAY_ROWS of flags": (
        f"t,a,b\n{FIGURES}Flag,A,P\n{FIGURES}Flag,A,A\n",
        7,
        f"{LANDED} {LANDED}",
    ),
    "LIKE_NOTES": (f"t,a,b\n{FIGURES}All of these are likely to change,,\n", 7, LANDED),
    "LIKE_NOTES that are short": (f"t,a,b\n{FIGURES}(5 rows)\n", 7, LANDED),
    "LIKE_NOTES after a gap": (f"t,a,b\n{FIGURES}\nContact,Jo,\nMail,jo@x.org,\n", 8, LANDED),
    "STRAY_ROWS under a title": (f"Title,,\nt,a,b\nNew,late,lost\n{FIGURES}", 3, LANDED),
    "TOTAL_LANDED": (f"t,a,b\n{FIGURES}Total,510,1010\n\nSource: us\n", 7, LANDED),
    "TOTAL_LANDED above a record": (
        "age,n\n1,5\n2,6\nTotal,11\nUnknown,3\n",
        4,
        "1|5 2|6 Unknown|3",
    ),
    "TOTAL_LANDED with no label": ("to,paid\nA,1.50\nB,-0.25\n,1.25\n", 4, "A|1.50 B|-0.25"),
    "SPARSE_LABELS": (
        "y,m,n\n2019,Jan,1\n,Feb,2\n2020,Jan,3\n,Feb,4\n",
        2,
        "2019|Jan|1 2019|Feb|2 2020|Jan|3 2020|Feb|4",
    ),
    "SECTIONS": (
        "age,a\nMen,\n0-14,1\n15+,3\nWomen,\n0-14,5\n",
        2,
        "0-14|1|Men 15+|3|Men 0-14|5|Women",
    ),
    "SECTIONS of units": (
        "s,a,b\n,NUMBER,\nA,1,2\n,SHARE,\nA,5,6\n",
        2,
        "A|1|2|NUMBER A|5|6|SHARE",
    ),
    "SECTIONS in corners": (
        "North,a,b\nA,1,2\nSouth,a,b\nA,4,5\nNorth,a,b\nB,6,7\n",
        1,
        "A|1|2|North A|4|5|South B|6|7|North",
    ),
    "SECTIONS in titles": (
        "Pupils,,\nY19,,\nt,m,f\nA,1,2\nB,3,4\n,,\nY20,,\nt,m,f\nA,5,6\n",
        2,
        "A|1|2|Y19 B|3|4|Y19 A|5|6|Y20",
    ),
    "OTHER_TABLE": (f"t,a,b\n{FIGURES}\nplace,c,d\nA,1,2\n", 8, f"{LANDED} / A|1|2"),
    "OTHER_TABLE of years": (
        f"North,2019,2020\n{FIGURES}South,2021,2022\nA,1,2\n",
        7,
        f"{LANDED} / A|1|2",
    ),
    "OTHER_TABLE of text": (
        "name,n\nA,1\nB,2\n\nSchools\nschool,kind\nAlfa,public\nBeta,private\n",
        5,
        "A|1 B|2 / Alfa|public Beta|private",
    ),
    "SIDE_BY_SIDE": ("town,n,,school,m\nA,1,,X,7\nB,2,,,\n", None, "A|1 B|2 / X|7"),
    "NOT_A_NUMBER": ("state,n\nlate,5\nok,late\nok,7\n", 3, "late|5 ok| ok|7"),
    "NOT_A_NUMBER in two columns": ("t,a,b\nA,<5,1\nB,2,late\nC,3,4\n", 2, "A||1 B|2| C|3|4"),
    "NOT_A_DATE": ("t,day\nA,2024-01-31\nB,0000-00-00\n", 3, "A|2024-01-31 B|"),
    "NULL_OR_ZERO": (f"t,a,b\n{FIGURES}-,-,-\n", None, f"{LANDED} -|0|0"),
    "DOTTED_CODES": ("t,v\nA,1.1\nB,1.10\n", None, "A|1.1 B|1.10"),
    "DAY_NUMBERS": ("t,date\nA,45294\n", None, "A|2024-01-03"),
    "NO_CENTURY": ("t,day\nA,13/02/24\n", None, "A|2024-02-13"),
    "FLAGGED_NUMBERS": ("t,a,b\nA,-1.5 p,2*\nB,2,3\n", None, "A|-1.5|2 B|2|3"),
    "BRACKETS_IN_DOUBT": ("t,se\nA,(0.1)\nB,(0.25)\n", None, "A|0.1 B|0.25"),
    "MIXED_UNITS": ("t,cost\nA,$1\nB,2 €\n", None, "A|1 B|2"),
}


@pytest.mark.parametrize("case", CASES)
def test_following_the_advice(read, read_all, case):
    text, line, rows = CASES[case]
    [warning] = (table := read(text)).warnings
    assert (warning.kind.name, warning.line) == (case.split()[0], line)
    tables = read_all(text, **options_in(advice_of(table)))
    assert " / ".join(" ".join(map("|".join, rows_of(each))) for each in tables) == rows
    assert not [warning for each in tables for warning in each.warnings]


def test_more_names_than_the_header_has(read):
    text = "a,b\n1,x\n2,y,z\n3,x\n"
    assert [warning.setting for warning in read(text).warnings] == ["field_names"]
    assert rows_of(read(text, field_names=("a", "b", "c")))[1] == ["2", "y", "z"]


def test_a_first_record_that_may_be_part_of_the_header(read):
    text = "name,phone,phone\nAnn,home,work\nBob,123,456\nCy,234,567\n"
    assert advice_of(read(text)) == "header_rows = [1]"
    assert rows_of(read(text, header_rows=(1,)))[0] == ["Ann", "home", "work"]


def test_parts_that_match_nothing(read_all):
    sheet = [["t", "n"], ["A", 1]]
    files = zipped({"a.xlsx": workbook(One=sheet, Two=sheet)})
    parts = dict.fromkeys(("*.xlsx", "*/One", "Two"), Dialect(keep_all_rows=True))
    first, last = read_all(files, parts=parts)
    assert [*map(str, first.warnings + last.warnings)] == [
        "the reading options name parts that match no table of the file: 'Two'; "
        "its parts are 'a.xlsx/One', 'a.xlsx/Two'"
    ]


def test_one_stray_row_across_many_columns(read, small_blocks):
    header, row = ",".join(f"c{n}" for n in range(92)), "T" + ",5" * 91
    table = read("\n".join([header, *[row] * 50, "Flags" + ",A" * 91, *[row] * 50]))
    assert [(note.line, str(note.fix[0])) for note in table.notes] == [
        (52, 'comment_labels = ["Flags"]')
    ]


def test_a_label_that_a_record_shares_is_no_way_to_leave_a_row_out(read):
    assert advice_of(read(f"t,a,b\n{FIGURES}T1,net,gross\n{FIGURES}")) == "comment_rows = [7]"
    assert advice_of(read(f"t,a,b\n{FIGURES}t,net,gross\n{FIGURES}")) == "comment_rows = [7]"


def test_the_advice_has_every_odd_value_of_a_large_file(read, small_blocks):
    rows = 'A,"two\nlines",5\n' * 200
    table = read(f"t,note,n\n{rows}B,,late\n{rows}C,,lost\n{rows}")
    assert table.warnings[0].line == 402
    assert advice_of(table) == 'columns.n.missing_values = ["late", "lost"]'


def test_stray_quotes_deep_in_a_large_file(read, small_blocks):
    rows = "1,x,5\n" * 200
    [warning] = read(f'a,b,c\n{rows}2,"x,5\n3,y,6\n4,z",7\n{rows}').warnings
    assert (warning.kind.name, warning.line) == ("SWALLOWED_ROWS", 202)


def test_advice_is_for_its_sheet_alone_and_keeps_what_is_stated(read_all):
    rows = [["t", "a", "b"], ["A", 1, 2], ["Old", 0, 0], ["Flag", "A", "P"], ["B", 3, 4]]
    book = workbook(**{"Year 1": rows, "Other": [rows[0], ["Flag", 5, 6]]})
    advice = advice_of(*read_all(book, comment_labels=("Old",)))
    assert advice == 'parts."Year 1".comment_labels = ["Old", "Flag"]'
    assert [table.row_count for table in read_all(book, **options_in(advice))] == [2, 1]
