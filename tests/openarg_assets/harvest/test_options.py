"""Which resources a key of `[resources]` selects, and which key wins."""

import tomllib

import msgspec
import pytest

from openarg_assets.harvest.options import (
    Resource,
    ResourceTable,
    options_of,
    selects,
)
from openarg_assets.portals.portal import Portal
from source_files.tables.options import ColumnOptions

SPENDING = Resource("city::4f2a", "Payments [2021]", ("9c1e", "spending", "Spending: over £500"))


@pytest.mark.parametrize(
    ("pattern", "is_selected"),
    [
        ("city::4f*", True),
        ("*", True),
        ("city::dataset=spending", True),
        ("city::dataset=SPENDING: over*", True),
        ("*::dataset=9c1e::title=*[2021]", True),
        ("city::title=payments*", True),
        ("city::dataset=spending::title=*2022*", False),
        ("city::dataset=spend", False),
        ("town::title=*", False),
        ("city::spending", False),
    ],
)
def test_patterns(pattern, is_selected):
    assert selects(pattern, SPENDING) is is_selected


def test_a_resources_own_options_win_and_those_of_a_column_add_up():
    text = """
        "city::4f2a" = { footer_rows = 1, columns.Amount.name = "net" }
        "city::dataset=spending" = { footer_rows = 2, columns.Amount.zero_values = ["-"] }
    """
    declared = msgspec.convert(tomllib.loads(text), dict[str, ResourceTable])
    options = options_of(SPENDING, declared, Portal())
    assert options.footer_rows == 1
    assert options.columns == {"Amount": ColumnOptions("net", zero_values=("-",))}
