"""Rows as Dagster metadata. Unlike Markdown, a table shows a publisher's text as text."""

from collections.abc import Sequence

import dagster as dg

MAX_ROWS_SHOWN = 200


def table_of(
    columns: Sequence[str], rows: Sequence[Sequence[str | int | None]]
) -> dg.TableMetadataValue:
    return dg.MetadataValue.table(
        [dg.TableRecord(dict(zip(columns, row, strict=True))) for row in rows[:MAX_ROWS_SHOWN]],
        schema=dg.TableSchema([dg.TableColumn(name) for name in columns]),
    )
