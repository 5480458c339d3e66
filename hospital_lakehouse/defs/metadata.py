"""Records as Dagster metadata. Unlike Markdown, a table shows a publisher's text as text."""

from collections.abc import Mapping, Sequence

import dagster as dg

CELL_LENGTH = 500


def records_table(records: Sequence[Mapping[str, object]]) -> dg.TableMetadataValue:
    rows = [{name: _cell(value) for name, value in record.items()} for record in records]
    columns = [dg.TableColumn(name) for name in (rows[0] if rows else ())]
    return dg.MetadataValue.table(list(map(dg.TableRecord, rows)), schema=dg.TableSchema(columns))


def _cell(value: object) -> str:
    text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "" if value is None else text[:CELL_LENGTH]
