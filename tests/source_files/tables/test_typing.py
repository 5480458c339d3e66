"""Each column's type is decided on every value, and no value changes its meaning."""

import pytest

from source_files.errors import SourceError
from source_files.tables.options import ColumnOptions, Dialect
from tests.source_files.tables.reading import names_of, notes_of, rows_of


@pytest.fixture
def column(read):
    def column(values, **options):
        table = read("key;value\n" + "".join(f"k;{value}\n" for value in values), **options)
        return table.columns[1].type, [row[1] for row in rows_of(table)], notes_of(table)

    return column


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ("1|-20|0|", "bigint", "1|-20|0|"),
        ("1|99999999999999999999", "numeric", "1|99999999999999999999"),
        ("1.50|2|.5", "numeric", "1.50|2|.5"),
        ("1,5|-0,25", "numeric", "1.5|-0.25"),
        ("1.613|2.5", "numeric", "1.613|2.5"),
        ("1.613E+03", "numeric", "1.613E+03"),
        ("1.613|0.250", "numeric", "1.613|0.250"),
        ("1.613|-0.250", "numeric", "1.613|-0.250"),
        ("1.613|2,5", "numeric", "1613|2.5"),
        ("1.613|1.200.000", "bigint", "1613|1200000"),
        ("229,932.50|7", "numeric", "229932.50|7"),
        ("1 234,5|12\u00a0000", "numeric", "1234.5|12000"),
        ("1 234|12", "bigint", "1234|12"),
        ("$ 1.200,50|-$3", "numeric", "1200.50|-3"),
        ("(12.50)|(3)|+4", "numeric", "-12.50|-3|+4"),
        ("−3|–4.5", "numeric", "-3|-4.5"),
        ("1e-05|1,5E3", "numeric", "1e-05|1.5E3"),
        ("1|NA|#DIV/0!|null", "bigint", "1|||"),
        ("true|FALSE", "boolean", "true|FALSE"),
        ("2024-02-29|", "date", "2024-02-29|"),
        ("1/2/2024|13/2/2024|", "date", "2024-02-01|2024-02-13|"),
        ("1/2/2024|2/13/2024", "date", "2024-01-02|2024-02-13"),
        ("1.1.2024|2024/3/9", "date", "2024-01-01|2024-03-09"),
        ("5 de enero de 2024|Mar 7, 2024|01AUG2020", "date", "2024-01-05|2024-03-07|2020-08-01"),
        ("2024-01-02|2024-01-02T03:04:05.5", "timestamp", "2024-01-02|2024-01-02T03:04:05.5"),
        ("31/1/2024 1:05 p. m.||1/2/2024", "timestamp", "2024-01-31 1:05 pM||2024-02-01"),
        ("2024 Jan 11 11:47:38 PM", "timestamp", "2024-01-11 11:47:38 PM"),
        ("15/3/2024 24:00|16/3/2024 1:00", "timestamp", "2024-03-15 24:00|2024-03-16 1:00"),
        ("1.200,50-|20|3-", "numeric", "-1200.50|20|-3"),
        ("2500000.5|950.25|5.551115123125783e-17", "numeric", None),
        ("2022.10|2022.50", "numeric", None),
        ("2024-01-02 03:04Z|2024-01-02 03:04-03", "timestamptz", None),
    ],
)
def test_typed(column, values, kind, expected):
    assert column(values.split("|"))[:2] == (kind, (expected or values).split("|"))


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ("1.613|20", "decimals or thousands"),
        ("1,613|20", "decimals or thousands"),
        ("1.5|2,5", "mix decimal points and decimal commas"),
        ("10|02", "'02' is a code"),
        ("1|-007", "'-007' is a code"),
        ("+541143218765", "is a code"),
        ("351 456 789|261 111 222", "spaced alike"),
        ("1|12E3", "'12E3' is not a number"),
        ("1|(3)", "'(3)' may not be negative"),
        ("s/d|1|2", "'s/d' is not a number"),
        ("1|N/A", "'N/A' is not a number"),
        ("$1|2 €", "mixes currencies"),
        ("2024-01-01|5", "'5' is not a date"),
        ("1/2/2024|3/4/2024", "day or the month first"),
        ("13/2/2024|2/13/2024", "another order"),
        ("13/02/24", "century"),
        ("2023-02-29", "'2023-02-29' is not a date"),
        ("0000-00-00|2024-01-01", "'0000-00-00' is not a date"),
        ("2024-01-01 25:00", "is not a date"),
        ("2024-01-01 10:00:00.1234567", "is not a date"),
        ("2024-01-01 10:00|2024-01-01 10:00Z", "only some of its values have a time zone"),
        ("2024-01-01 24:01", "is not a date"),
        ("2022.09|2022.10|NA", "may be a code or a month"),
        ("18|65-", "'65-' is not a number"),
        ("NA|Chile", ""),
        ("NA|NULL", ""),
        ("١٢|٣", ""),
    ],
)
def test_stays_text_and_says_why(column, values, reason):
    kind, landed, notes = column(values.split("|"))
    assert (kind, landed) == ("text", values.split("|"))
    assert reason in notes


def test_the_portals_order_settles_only_what_the_column_does_not(column):
    assert column(["1/2/2024"], date_order="dmy")[:2] == ("date", ["2024-02-01"])
    assert column(["1/2/2024"], date_order="mdy")[:2] == ("date", ["2024-01-02"])
    assert column(["1/2/2024", "1/13/2024"], date_order="dmy")[1][0] == "2024-01-02"


def test_months_written_against_the_portals_order_are_not_read_as_january(column):
    months = [f"{month}/1/{year}" for year in (2017, 2018) for month in range(1, 13)]
    assert column(months, date_order="dmy")[:2] == ("text", months)
    assert column(months, date_order="mdy")[1][:2] == ["2017-01-01", "2017-02-01"]


@pytest.mark.parametrize(
    ("early", "late", "kind", "first"),
    [
        ("", "28.75", "numeric", ""),
        ("7", "7.5", "numeric", "7"),
        ("7", "pending", "text", "7"),
        ("7", "007", "text", "7"),
        ("1.613", "0,5", "numeric", "1613"),
        ("1/2/2024", "1/13/2024", "date", "2024-01-02"),
    ],
)
def test_one_late_value_decides_for_all(column, small_blocks, early, late, kind, first):
    found, landed, _ = column([early] * 400 + [late] + [early] * 400)
    assert (found, landed[0], landed[-1], len(landed)) == (kind, first, first, 801)


def test_a_caller_may_keep_a_column_as_text(column):
    assert column(["1,5", "NA"], field_types={"value": "string"}) == ("text", ["1,5", "NA"], "")


FIGURES = "150|27|3|0|41|502|66|7"


@pytest.mark.parametrize(
    ("values", "kind", "first"),
    [
        ("6,718|776|1,200|154|166|2,703|8|60|12,426|2", "bigint", "6718"),
        ("6.718|776|1.200|154|166|2.703|8|60|12.426|2", "bigint", "6718"),
        ("6.718|776|1.200|154|166|2.703|8|60|12.426|1776", "text", "6.718"),
        ("12,34,567|5", "bigint", "1234567"),
        ("12.5%|0|3 %", "numeric", "12.5"),
        ("12.5%|0.125", "text", "12.5%"),
        ("(0.12)|(0.30)", "text", "(0.12)"),
        ("1.1|1.2|1.10", "text", "1.1"),
        ("2.9|2.10", "text", "2.9"),
        ("1.5|1.50|2.05", "numeric", "1.5"),
        ("1.5|2.0|3.25", "numeric", "1.5"),
        *((f"{mark}|{FIGURES}", "bigint", "") for mark in ("..", "s/d", "[x]", "(D)", "n.a.", "x")),
        (f"<5|{FIGURES}", "text", "<5"),
        ("X|1|2|1|2|1|2|1|2", "text", "X"),
        ("4/1/2017|1/1/2017|7/1/2017|10/1/2017|1/1/2018", "date", "2017-04-01"),
        ("Monday, 5 February 2024|3. März 2024|1st May 2024", "date", "2024-02-05"),
    ],
)
def test_the_whole_column_is_evidence(column, values, kind, first):
    found, landed, _ = column(values.split("|"))
    assert (found, landed[0]) == (kind, first)


def test_a_dash_may_mean_zero_unless_zero_is_written(column):
    assert "may mean zero" in column(["-", *FIGURES.replace("|0|", "|9|").split("|")])[2]
    assert column(["-", *FIGURES.split("|")])[2] == "column value has NULL for '-'"
    assert column(["-", *FIGURES.split("|")], missing_values=())[0] == "text"


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("1.613;2,5", "1613"),
        ("1,613;2.5", "1613"),
        ("1.613;2.5", "1.613"),
        ("1.613;-34.603722", None),
        ("1.613;2.5\n776;1", None),
        ("1.613;2,5\n1776;1", None),
        ("1/2/2024;13/2/2024", "2024-02-01"),
        ("1/2/2024;2/13/2024", "2024-01-02"),
        ("31-Jan-24;2023-12-01", "2024-01-31"),
        ("31-Jan-55;2023-12-01", None),
    ],
)
def test_the_other_columns_are_evidence(read, text, first):
    table = read(f"a;b\n{text}\n")
    assert rows_of(table)[0][0] == (first or text.split(";")[0])
    assert (table.columns[0].type == "text") == (first is None)


@pytest.mark.parametrize(
    ("before", "now", "kind", "first"),
    [
        ("1.200,5", "1.613", "numeric", "1613"),
        ("2.5", "1.613", "numeric", "1.613"),
        ("950", "1.613", "bigint", "1613"),
        ("13/2/2024", "1/2/2024", "date", "2024-02-01"),
        ("2.5", "3", "numeric", "3"),
        ("2.5", "", "numeric", ""),
        ("02124", "10001", "text", "10001"),
        ("13/2/2024", "2/13/2024", "date", "2024-02-13"),
        ("5", "five", "text", "five"),
    ],
)
def test_the_earlier_version_is_evidence(read, column, before, now, kind, first):
    earlier = {"": read(f"key;value\nk;{before}\n").columns}
    assert column([now], earlier=earlier)[:2] == (kind, [first])


@pytest.mark.parametrize(
    ("values", "setting", "stated", "kind", "expected"),
    [
        ("1.613|20", "decimal_char", ",", "bigint", "1613|20"),
        ("1.613|20", "decimal_char", ".", "numeric", "1.613|20"),
        ("351 456|261 111", "group_char", " ", "bigint", "351456|261111"),
        ("<5|20|30", "missing_values", ("<5", "30"), "bigint", "|20|"),
        (
            "1.5 p|2|: c|-3*|4 (1)|1|1|1|1|1",
            "bare_number",
            False,
            "numeric",
            "1.5|2||-3|4|1|1|1|1|1",
        ),
        ("(0.12)|(0.30)", "bare_number", False, "numeric", "0.12|0.30"),
        ("1/2/2024", "date_order", "mdy", "date", "2024-01-02"),
        ("13/02/24", "date_format", "%d/%m/%y", "date", "2024-02-13"),
        ("1.1|1.10", "field_types", {"value": "number"}, "numeric", "1.1|1.10"),
        ("007|10", "field_types", {"val*": "integer"}, "bigint", "007|10"),
    ],
)
def test_a_note_quotes_a_value_and_names_the_setting(
    read, column, values, setting, stated, kind, expected
):
    values = values.split("|")
    (note,) = read("key;value\n" + "".join(f"k;{value}\n" for value in values)).notes
    assert (note.setting, note.column, note.values[0] in values) == (setting, "value", True)
    assert column(values, **{setting: stated})[:2] == (kind, expected.split("|"))


@pytest.mark.parametrize(
    ("values", "stated", "kind", "expected"),
    [
        ("5.0|7", "integer", "bigint", "5|7"),
        ("1.613", "integer", "bigint", "1613"),
        ("5|..", "number", "numeric", "5|"),
        ("Sí|0|true", "boolean", "boolean", "true|false|true"),
        ("2024-01-02 00:00:00", "date", "date", "2024-01-02"),
        ("2024-01-02", "datetime", "timestamp", "2024-01-02"),
        ("[1]", "object", "jsonb", "[1]"),
    ],
)
def test_stated_types(column, values, stated, kind, expected):
    assert column(values.split("|"), field_types={"value": stated})[:2] == (
        kind,
        expected.split("|"),
    )


@pytest.mark.parametrize(
    ("value", "stated"),
    [
        ("5.5", "integer"),
        ("five", "number"),
        ("1.613", "number"),
        ("2", "boolean"),
        ("2024-01-02 10:00", "date"),
        ("5", "datetime"),
        ("{", "object"),
    ],
)
def test_a_value_that_does_not_fit_its_stated_type_is_an_error(column, value, stated):
    with pytest.raises(SourceError, match=f"field_types says {stated}, but column value") as error:
        column([value], field_types={"value": stated})
    assert repr(value) in str(error.value)


@pytest.mark.parametrize("signed", ["5.00 CR", "5.00 –", "85+"])
def test_a_sign_is_never_dropped_as_a_flag(column, signed):
    assert column([signed, "1.5 p", "2"], bare_number=False)[:2] == ("text", [signed, "1.5 p", "2"])


def test_a_stored_number_is_no_code(read):
    assert read('[{"id": 1.1}, {"id": 1.10}]').columns[0].type == "numeric"


def test_options_for_one_column(read):
    text = "Town,Net (£),n,n\n-,-,-9,-9\nB,5,2,3\n"
    columns = {
        "Net (£)": ColumnOptions("net", zero_values=("-",)),
        "n_2": ColumnOptions("pupils"),
        "pupils": ColumnOptions(missing_values=("-9",)),
    }
    table = read(text, columns=columns)
    assert (names_of(table), table.warnings) == (["town", "net", "n", "pupils"], [])
    assert rows_of(table)[0] == ["-", "0", "-9", ""]
    later = read(text, columns=columns, earlier={"": table.columns})
    assert (later.columns, later.warnings) == (table.columns, [])
    assert "not there: 'Gross'" in notes_of(read(text, columns={"Gross": ColumnOptions("x")}))


def test_under_other_options_a_column_does_not_keep_its_type(read):
    text = "key,value\nid,007\na,1.5\nb,2.5\n"
    options = {"comment_labels": ("id",), "earlier": {"": read(text).columns}}
    assert read(text, **options, keeps_types=False).columns[1].type == "numeric"


def test_a_stated_format_reads_digits_as_dates(read):
    table = read("day,n\n20240131,202411\n", date_format="%Y%m%d")
    assert rows_of(table) == [["2024-01-31", "202411"]]


@pytest.mark.parametrize(
    "stated",
    [
        {"delimiter": "||"},
        {"delimiter": '"'},
        {"decimal_char": ",", "group_char": ","},
        {"header_rows": (0,)},
        {"date_format": "dd/mm/yyyy"},
    ],
    ids=str,
)
def test_an_option_that_makes_no_sense_is_refused_by_name(stated):
    with pytest.raises(ValueError, match=next(iter(stated))):
        Dialect(**stated)


def test_a_spreadsheets_day_numbers(read):
    text = "date,n\n45294,45294\n"
    assert [(note.column, note.setting) for note in read(text).notes] == [("date", "field_types")]
    assert rows_of(read(text, field_types={"date": "date"})) == [["2024-01-03", "45294"]]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("date,n\n19580329,1\n19580405,2\n", "1958-03-29"),
        ("date,n\n19580329,1\n19581399,2\n", "19580329"),
        ("date_id,n\n19580329,1\n19580405,2\n", "19580329"),
        ("date,n\nFeb-1-1995,1\nMar-1-1995,2\n", "1995-02-01"),
        ("date,year\n31-01-13,2013\n28-02-14,2014\n", "2013-01-31"),
        ("date,n\n31-01-13,2013\n28-02-14,2014\n", "31-01-13"),
    ],
)
def test_dates_that_a_name_or_another_column_vouches_for(read, text, first):
    assert rows_of(read(text))[0][0] == first


def test_one_letter_among_figures_is_a_mark_and_several_may_be_grades(column):
    figures = ["100", "200", "300"] * 3
    assert column([*figures, "X"])[0] == "bigint"
    kind, values, notes = column([*figures, "X", "C"])
    assert (kind, values[-2:]) == ("text", ["X", "C"]) and "missing_values = " in notes
