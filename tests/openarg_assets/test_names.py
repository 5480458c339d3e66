import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openarg_assets.errors import RawLayerError
from openarg_assets.names import Names, resource_identity


def test_names_have_portal_slug_hash_and_version():
    names = Names.first("caba::42", "Población, año 2010")
    assert re.fullmatch(r"caba__poblacion_ano_2010__[0-9a-f]{8}__v3", names.raw_table(3))
    assert re.fullmatch(r"cache_caba_poblacion_ano_2010__[0-9a-f]{8}", names.cache_table)


def test_a_slug_that_starts_with_a_digit_gets_a_prefix():
    assert "__t_2024_ventas__" in Names.first("p::1", "2024 ventas").view


def test_a_long_title_leaves_room_for_the_sheet():
    assert "_enero__" in Names.first("datos_gob_ar::1::Enero", "presupuesto " * 20, "Enero").view


@given(st.from_regex(r"[A-Za-z0-9][\w.-]{0,60}", fullmatch=True), st.text(), st.text())
def test_any_text_gives_legal_names_that_postgres_does_not_cut(portal, title, part):
    names = Names.first(f"{portal}::x", title, part)
    for name in (names.raw_table(99_999), names.kept_cache_table, names.incoming_cache_table):
        assert re.fullmatch("[a-z][a-z0-9_]{0,62}", name)
    assert names.view != Names.first(f"{portal}::y", title, part).view


@pytest.mark.parametrize(
    ("portal", "source_id"),
    [("a::b", "x"), ("../a", "x"), ("", "x"), ("a", " "), ("a", "x\0"), ("a", "x" * 3000)],
    ids=range(6),
)
def test_unusable_ids_are_refused(portal, source_id):
    with pytest.raises(RawLayerError):
        resource_identity(portal, source_id)
