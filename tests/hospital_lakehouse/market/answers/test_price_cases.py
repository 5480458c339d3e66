"""Small markets from the corpus, each with one trap that real files have."""

import pytest

from hospital_lakehouse.ingest import ingest
from hospital_lakehouse.market.answers.scope import Scope, open_market
from hospital_lakehouse.market.answers.study import file_scores
from tests.hospital_lakehouse.market.examples import SETTINGS, ask, figures


@pytest.fixture
def prices(corpus, load):
    """Loads a folder, and gives its facility prices for a code by publisher and type of price."""

    def of(folder, code, publishers="*", **scope):
        for path in (corpus / "prices" / folder).glob(f"{publishers}.*"):
            ingest(load.lake, path, path.stem)
        rows = ask(load, code, **scope).prices
        return {
            (row["publisher_id"], row["price_type"], *filter(None, [row["modifiers"]])): row
            for row in rows
            if row["billing_class"] == "facility"
        }

    return of


def test_a_physicians_fee_is_no_facility_price(prices):
    found = prices("professional-fee", "73721", "[de]*")
    assert {publisher for publisher, _ in found} == {"elm"}
    assert (found["elm", "negotiated"]["median"], found["elm", "cash price"]["median"]) == (
        950,
        1500,
    )


def test_a_price_far_below_what_was_paid_is_partial(prices):
    larch = prices("dollar-against-paid", "19120", "larch", plan_class="medicare")[
        "larch", "negotiated"
    ]
    assert figures(larch, "median", "is_partial", "no_vote_reason") == (500, True, "partial")
    assert figures(larch, "paid_amount", "paid_claims") == (4100, 75)


def test_cash_prices_far_apart_are_ambiguous(prices):
    cash = prices("two-amounts", "80053", "gum")["gum", "cash price"]
    assert figures(cash, "median", "no_vote_reason") == (None, "ambiguous")


def test_a_supply_under_an_operations_code_is_not_its_cash_price(prices):
    found = prices("supply-under-surgery", "66984", "[ah]*")
    assert found["hazel", "cash price"]["no_vote_reason"] == "ambiguous"
    assert figures(found["ash", "cash price"], "median", "no_vote_reason") == (3000, None)


def test_an_items_modifiers_make_another_service(prices):
    found = prices("item-modifiers", "73721")
    assert found["fir", "negotiated"]["median"] == 1000
    assert found["fir", "negotiated", "50"]["median"] == 2000


def test_one_plan_under_many_names_counts_once(prices):
    maple = prices("one-contract-many-names", "73721")["maple", "negotiated"]
    assert figures(maple, "median", "counted", "repeats") == (1450, 4, 7)


def test_a_file_of_per_diems_has_no_usable_share_and_says_why(prices, load):
    prices("per-diem-only", "RC:0124")
    with open_market(load.lake, SETTINGS, Scope()) as market:
        [score] = file_scores(market)
    assert score["usable_share"] is None
    assert "common services" in score["no_share_reason"]


def test_hospitals_go_by_their_own_names(prices):
    names = {row["display_name"] for row in prices("legal-name", "73721").values()}
    assert names == {"North Campus Hospital", "South Campus Hospital"}


def test_a_price_for_both_billing_classes_is_in_the_facility_market(prices):
    oak = prices("billing-class-both", "73721")["oak", "negotiated"]
    assert figures(oak, "no_vote_reason", "market_hospitals") == (None, 4)
