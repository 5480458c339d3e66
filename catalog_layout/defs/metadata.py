"""Text from outside, shown in the Dagster UI as text. Every pipeline's assets use this."""

from collections.abc import Mapping, Sequence

import dagster as dg

MAX_ROWS_SHOWN = 200
CELL_LENGTH = 500


def table_of(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> dg.TableMetadataValue:
    """Unlike Markdown, a table gives no meaning to what its cells hold."""
    records = (dict(zip(columns, map(_cell, row), strict=True)) for row in rows[:MAX_ROWS_SHOWN])
    schema = dg.TableSchema([dg.TableColumn(name) for name in columns])
    return dg.MetadataValue.table(list(map(dg.TableRecord, records)), schema=schema)


def records_table(records: Sequence[Mapping[str, object]]) -> dg.TableMetadataValue:
    columns = list(records[0]) if records else []
    return table_of(columns, [[record.get(name) for name in columns] for record in records])


def without_links(description: str) -> str:
    """A file's or a portal's own words must not become a link or an image.

    One page shows a description as Markdown and another as it is, so an escape would show.
    """
    gap = "\N{ZERO WIDTH SPACE}"
    return " ".join(description.split()).replace("](", f"]{gap}(").replace("<", f"<{gap}")


def _cell(value: object) -> str | int | None:
    if value is None or isinstance(value, int):
        return value
    return ("; ".join(map(str, value)) if isinstance(value, list) else str(value))[:CELL_LENGTH]
