"""Text from outside, shown in the Dagster UI as text. Every pipeline's assets use this."""

from collections.abc import Mapping, Sequence

import dagster as dg

from catalog_layout.schema.tables import Table

MAX_ROWS_SHOWN = 200
CELL_LENGTH = 1000

Metadata = dict[str, dg.MetadataValue | str | int | float | bool | None]


def listing(
    label: str, records: Sequence[Mapping[str, object]], see: str, total: int | None = None
) -> Metadata:
    """A table of the first records, under a line that says how many are left out.

    Put what matters first. `see` is the command that lists them all, and `total` their number, if
    `records` are themselves only some. Unlike Markdown, a table gives its cells no meaning.
    """
    shown, total = records[:MAX_ROWS_SHOWN], max(len(records), total or 0)
    metadata: Metadata = {}
    if left_out := total - len(shown):
        metadata[f"{label}_left_out"] = f"{left_out:,} of {total:,}. To list them all: {see}"
    if shown:
        columns = list(dict.fromkeys(name for record in shown for name in record))
        rows = [dg.TableRecord({name: _cell(row.get(name)) for name in columns}) for row in shown]
        schema = dg.TableSchema(list(map(dg.TableColumn, columns)))
        metadata[label] = dg.MetadataValue.table(rows, schema=schema)
    return metadata


def table_metadata(table: Table, name: str = "") -> Metadata:
    """The name by which an asset's table is queried, and its columns."""
    columns = [dg.TableColumn(c.name, c.type, c.description or None) for c in table.all_columns]
    schema = dg.MetadataValue.table_schema(dg.TableSchema(columns))
    return {"dagster/table_name": name or str(table), "dagster/column_schema": schema}


def picture(description: str, image: str) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"![{description}]({image})")


def without_links(description: str) -> str:
    """A file's or a portal's own words must not become a link or an image.

    One page shows a description as Markdown and another as it is, so an escape would show.
    """
    gap = "\N{ZERO WIDTH SPACE}"
    return " ".join(description.split()).replace("](", f"]{gap}(").replace("<", f"<{gap}")


def _cell(value: object) -> str | int:
    if isinstance(value, int):
        return value
    if value is None:
        return ""
    text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= CELL_LENGTH else text[:CELL_LENGTH] + "…"
