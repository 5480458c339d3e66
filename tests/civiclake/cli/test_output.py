import csv
import io
import json
import sys
from datetime import date
from decimal import Decimal

import pytest

from civiclake.cli.output import print_note, print_rows, progress
from civiclake.cli.row_formats import SIZING_ROWS, RowFormat


@pytest.fixture
def printed(capsys):
    def print_and_read(columns, rows, form):
        print_rows(columns, rows, form)
        return capsys.readouterr().out

    return print_and_read


def test_a_table_aligns_numbers_and_drops_only_idle_zeros(printed):
    rows = [("a", Decimal("1200.5000000000")), ("Ñandú", Decimal("1E-10")), (None, None)]
    assert printed(["name", "rate"], rows, RowFormat.TABLE).splitlines() == [
        "name           rate",
        "-----  ------------",
        "a           1200.50",
        "Ñandú  0.0000000001",
        "",
    ]


def test_a_table_shows_cents_and_says_when_it_rounds(capsys):
    print_rows(["rate"], [(Decimal("1200.125"),), (Decimal("-" + "9" * 28 + ".999"),)])
    out, err = capsys.readouterr()
    assert out.split()[2:] == ["1200.13", "-1" + "0" * 28 + ".00"]
    assert "rounds to two decimals" in err


def test_text_is_never_an_escape_or_markup(printed, capsys):
    table = printed(["\x1b[2J"], [("[red]a\nb\x9b",)], RowFormat.TABLE)
    assert table.splitlines()[::2] == [r"\x1b[2J", r"[red]a\nb\x9b"]
    print_note("one\x1b]0;title\x07\ntwo")
    assert capsys.readouterr().err == "one\\x1b]0;title\\x07\ntwo\n"


def test_json_is_exact_and_loses_no_column(printed):
    exact = Decimal("1234567890123456789012345678.0123456789")
    row = (exact, date(2026, 1, 2), float("inf"), Decimal("NaN"), [Decimal("0.1")])
    text = printed(["id", "id", "id_2", "n", "list"], [row], RowFormat.JSON)
    assert json.loads(text, parse_float=Decimal) == [
        {"id": exact, "id_3": "2026-01-02", "id_2": "Infinity", "n": "NaN", "list": row[4]}
    ]
    assert json.loads(printed(["a"], [], RowFormat.JSON)) == []


def test_json_holds_what_postgres_and_duckdb_can_return(printed):
    row = ([Decimal("NaN")], {Decimal("1.5"): True, None: 1}, b"\x00")
    assert json.loads(printed(["a", "b", "c"], [row], RowFormat.JSON)) == [
        {"a": ["NaN"], "b": {"1.5": True, "": 1}, "c": "\\x00"}
    ]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("+cmd|x", "'+cmd|x"),
        ("\tx", "'\tx"),
        ("-1,5", "-1,5"),
        ("-1.5e3", "-1.5e3"),
        (-3, "-3"),
        (Decimal("-1E-10"), "-0.0000000001"),
        ('a,"b"\r\nc', 'a,"b"\r\nc'),
        ("a\rb", "a\rb"),
        (True, "true"),
    ],
)
def test_csv_disarms_formulas_and_keeps_numbers(printed, value, cell):
    text = printed(["=h"], [(value,)], RowFormat.CSV)
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["'=h"], [cell]]


@pytest.mark.parametrize("form", RowFormat)
def test_rows_are_printed_before_the_last_is_read(capsys, form):
    def rows():
        yield from ([number] for number in range(2 * SIZING_ROWS))
        assert str(2 * SIZING_ROWS - 1) in capsys.readouterr().out

    print_rows(["n"], rows(), form)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with progress("[bold]file") as report:
        report(1, 2)
    out, err = capsys.readouterr()
    assert (out, "[bold]file" in err) == ("", is_terminal)
