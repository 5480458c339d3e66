"""Baskets as people save them. Whatever is not used is named."""

import gzip

import polars as pl
import pytest

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers.baskets import BASKET, read_basket
from hospital_lakehouse.market.answers.scope import Scope, open_market
from source_files.errors import SourceError
from tests.hospital_lakehouse.market.examples import SETTINGS, priced
from tests.hospital_lakehouse.price_files import hospital


@pytest.fixture(scope="module")
def market(module_load):
    stay = priced("470", 30_000, kind="MS-DRG", setting="inpatient")
    module_load(hospital(priced("70551", 500), priced("45378", 2000), stay))
    with open_market(module_load.lake, SETTINGS, Scope()) as market:
        yield market


@pytest.fixture
def read(market, tmp_path):
    def run(given):
        if isinstance(given, str | bytes):
            (tmp_path / "b.csv").write_bytes(given.encode() if isinstance(given, str) else given)
            given = tmp_path / "b.csv"
        warnings = []
        basket = read_basket(market, given, warnings.append)
        return (
            {item.code_key: item.weight for item in basket.items},
            basket.weights_are_counts,
            warnings,
        )

    return run


@pytest.mark.parametrize(
    ("heading", "are_counts"),
    [
        *(
            (name, False)
            for name in ("weight", "Spend", "Weight (annual spend)", "Total Allowed $")
        ),
        *((name, True) for name in ("count", "Volume", "# of Claims", "Weight (visits)")),
    ],
)
def test_a_weight_is_found_under_the_headings_that_people_use(read, heading, are_counts):
    basket = f'CPT / DRG,{heading}\n70551,"1,200.50"\n470,3\n'
    assert read(basket) == ({"CPT:70551": 1200.5, "MS-DRG:470": 3}, are_counts, [])


def test_every_column_and_row_that_is_not_used_is_named(read):
    weights, _, warnings = read(
        "code;spend;count;owner\n70551;15.200,50;1;Jo\n45378;#N/A;2;Al\n;7;3;Bo\n99999;8;4;Cy\n"
    )
    assert weights["CPT:70551"] == 15_200.5
    assert warnings == [
        "These columns of b.csv were not used: 'count', 'owner'. The weights are those of 'spend'.",
        "Row 2 of b.csv (45378) was not used: it has no weight.",
        "Row 3 of b.csv was not used: it has no code.",
        "Row 4 of b.csv (99999) has no price at any hospital.",
    ]
    assert "each service counts once" in read("code,importance\n70551,3\n")[2][0]


def test_a_frame_is_a_basket(read):
    frame = pl.DataFrame({"code": [70551, 470], "weight": [15.2, 1.125]})
    assert (
        read(frame)
        == read(frame.to_arrow())
        == ({"CPT:70551": 15.2, "MS-DRG:470": 1.125}, False, [])
    )


@pytest.mark.parametrize(
    ("basket", "cause"),
    [
        ("code;weight\n70551;15.200\n", "decimals or thousands"),
        ("code,weight\n70551,heavy\n", "'heavy' is not a number"),
        ("code,weight\n70551,-1\n", "is negative"),
        ("code\n70551\nCPT:70551\n", "twice"),
        ("code\n70551\nknee\n", "not a code"),
        ("code,setting\n70551,home\n", "not inpatient or outpatient"),
        ("service,weight\nMRI,1\n", "no column of codes"),
        pytest.param("code\n" + "70551\n" * 10_001, "Give 1 to 10,000", id="rows"),
        pytest.param(b"\0" * (BASKET.max_bytes + 1), "the limit for a basket", id="bytes"),
        pytest.param(gzip.compress(b"code\n" + b"70551\n" * 10**6), "unpacks", id="unpacked"),
    ],
)
def test_an_unclear_or_oversized_basket_is_refused(read, basket, cause):
    with pytest.raises((HospitalError, SourceError), match=cause):
        read(basket)
