"""Delete the caches of earlier releases. What they held is computed again when it is needed."""

from catalog_layout.lake import Lake

CACHES = ("hospital/price-index", "hospital/stored-prices")


def migrate(lake: Lake) -> None:
    lake.storage.delete([file.key for folder in CACHES for file in lake.storage.list(folder)])
