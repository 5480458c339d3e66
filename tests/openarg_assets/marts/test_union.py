"""A union matches columns by header, whatever names their tables gave them."""

import pytest

from openarg_assets.marts.definitions import Mart
from openarg_assets.marts.refresh import mart_state
from source_files.tables.options import ReadOptions

ALL = "live_tables_by_pattern('p::*')"


def united(layer, columns):
    built = layer.refresh(
        f"SELECT {columns} FROM {ALL} ORDER BY _resource_identity, _ingest_row_id"
    )
    assert built.error is None
    return layer.rows("TABLE mart.m")


def test_real_files_whose_columns_swap_places(layer, corpus):
    for year in ("2021", "2022"):
        layer.land(year, (corpus / f"awkward/casos_{year}.csv").read_text())
    assert united(layer, "casos") == [(120,), (840,), (205,), (795,)]


def test_two_headers_under_one_name_stay_apart(layer):
    layer.land("a", "Barrio,Casos (%)\nNorte,12\n")
    layer.land("b", "Barrio,Casos,Casos (%)\nSur,840,88\n")
    assert united(layer, "casos, casos_pct") == [(None, 12), (840, 88)]
    assert "matched casos_pct by header: 'Casos (%)', which some tables call casos" in (
        layer.refresh(f"SELECT casos_pct FROM {ALL}").adjustments
    )


def test_a_mart_that_reads_only_one_of_two_namesakes_has_a_gap(layer):
    layer.land("a", "Barrio,Importe ($)\nNorte,12\n")
    layer.land("b", "Barrio,Importe\nSur,840\n")
    sql = f"SELECT sum(importe) FROM {ALL}"
    [gap] = layer.refresh(sql).gaps
    assert "read importe_dollar too" in gap
    assert mart_state(layer.db, Mart("m", sql)).gaps == [gap]
    assert layer.refresh(f"SELECT coalesce(importe, importe_dollar) FROM {ALL}").gaps == []


def test_one_header_under_two_names_is_one_column(layer):
    layer.land("a", "Barrio,Casos\nNorte,120\n")
    layer.land("b", "Barrio,Casos (%)\nSur,5\n")
    layer.land("b", "Barrio,Casos,Casos (%)\nSur,840,88\n")  # `casos` stays the percentage here
    assert united(layer, "casos, casos_pct") == [(120, None), (840, 88)]


@pytest.mark.parametrize("respelled", ["ANO DE ALTA", "ano_de_alta", "Año de alta:"])
def test_a_respelled_header_is_the_same_column(layer, respelled):
    layer.land("a", "Barrio,Año de alta\nNorte,1\n")
    layer.land("b", f"Barrio,{respelled}\nSur,2\n")
    assert united(layer, "ano_de_alta") == [(1,), (2,)]


def test_long_headers_that_differ_past_the_cut_stay_apart(layer):
    stem = "Number of households that received the winter heating allowance during the year"
    layer.land("a", f"town,{stem} 2022\nA,22\n")
    layer.land("b", f"town,{stem} 2023\nA,23\n")
    assert [row[1:].count(None) for row in united(layer, "*")] == [1, 1]


def test_a_stated_name_unites_columns_whatever_their_headers(layer):
    layer.land("a", "Barrio,Casos\nNorte,1\n")
    layer.land("b", "Zona,Casos (#)\nSur,2\n", options=ReadOptions(field_names=("barrio", "casos")))
    assert united(layer, "barrio, casos") == [("Norte", 1), ("Sur", 2)]


def test_spaces_do_not_tell_headers_apart_but_a_gap_between_digits_does(layer):
    layer.land("a", "Payee,NETAMOUNT,Age 1-4\nA,1,2\n")
    layer.land("b", "Payee,Net Amount,Age 14\nB,3,4\n")
    assert united(layer, "net_amount, age_1_4, age_14") == [(1, 2, None), (3, None, 4)]
