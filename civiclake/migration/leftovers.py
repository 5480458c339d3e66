"""Delete the caches and the market's marts of earlier releases. Both are computed again."""

from contextlib import suppress

from catalog_layout.errors import LostCatalogError
from catalog_layout.lake import Lake

CACHES = ("hospital/price-index", "hospital/stored-prices")
# Their figures are of another method, and one commit record named them all.
MARTS = tuple(
    f"hospital/result-clean/mart_{name}"
    for name in (
        "cash_comparison",
        "file_score",
        "payer_comparison",
        "price_comparison",
        "price_index",
    )
)


def migrate(lake: Lake) -> None:
    with suppress(LostCatalogError):
        for table in lake.catalog.tables():
            if table.location in MARTS:
                lake.catalog.drop(table)
    folders = (*CACHES, *MARTS)
    lake.storage.delete([file.key for folder in folders for file in lake.storage.list(folder)])
