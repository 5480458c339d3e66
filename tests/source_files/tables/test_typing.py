"""Each column's type is decided on every value, and no value changes its meaning."""

import pytest

from tests.source_files.tables.reading import notes_of, rows_of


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
