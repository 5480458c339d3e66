"""The report as an Excel workbook: a sheet for each table, with figures as numbers."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any

from rustpy_xlsxwriter import Format, write_worksheets

from hospital_lakehouse.market.pages.documents.report import Report
from hospital_lakehouse.market.pages.text_tables import Cell, TextTable, table_of

MAX_WIDTH = 110
# Long text is cut into rows, since Excel shows little of a larger cell.
MAX_CHARACTERS = 2_000


def report_workbook(report: Report) -> bytes:
    tables = [table for section in report.sections.values() for table in section]
    summary = [
        ("Title", report.title),
        ("Covers", report.headline),
        ("Made on", str(report.made_on)),
        *(("Finding", finding) for finding in report.findings),
        *(("How far to trust it", sentence) for sentence in report.trust),
    ]
    notes = [(each.title, text) for each in tables for text in (each.caption, *each.notes) if text]
    sheets = [
        _text_sheet("Summary", summary),
        *(table for table in tables if table.rows),
        _text_sheet("Method and sources", [*report.method.items(), *notes, *report.sources]),
    ]
    records = {sheet.title: list(_records(sheet)) for sheet in sheets}
    heading = Format().set_bold().set_background_color("#E8EDF2").set_text_wrap()
    file = BytesIO()
    write_worksheets(
        list(records.items()),
        file,
        freeze_panes={"general": {"row": 1, "col": 0}},
        header_format=dict.fromkeys(records, heading),
        autofilter=dict.fromkeys(records, True),
        column_formats={sheet.title: _formats(sheet) for sheet in sheets},
        column_widths={title: _widths(rows) for title, rows in records.items()},
        page_setup={
            title: {"landscape": True, "fit_to_pages": (1, 0), "repeat_rows": 0}
            for title in records
        },
    )
    return file.getvalue()


def _text_sheet(title: str, paragraphs: Iterable[tuple[str, str]]) -> TextTable:
    rows = (
        {"topic": topic, "text": text[start : start + MAX_CHARACTERS]}
        for topic, text in paragraphs
        for start in range(0, len(text), MAX_CHARACTERS)
    )
    return table_of(rows, {"Topic": "topic", "Text": "text"}, title=title)


def _records(table: TextTable) -> Iterator[dict[str, Any]]:
    """A figure stays a number, so its mark goes in a column beside it."""
    marked = {
        place
        for row in table.rows
        for place, cell in enumerate(row)
        if cell.aside and cell.value is not None
    }
    for row in table.rows:
        record: dict[str, Any] = {}
        for place, (heading, cell) in enumerate(zip(table.columns, row, strict=True)):
            record[heading] = str(cell) if cell.value is None else cell.value
            if place in marked:
                record[f"{heading}: note"] = cell.aside
        yield record


def _formats(table: TextTable) -> dict[str, Format]:
    formats = {}
    for heading, cells in zip(table.columns, zip(*table.rows, strict=True), strict=True):
        figure = next((cell for cell in cells if cell.value is not None), Cell())
        plain = Format().set_align("top")
        formats[heading] = (
            plain.set_num_format(figure.number_format) if figure else plain.set_text_wrap()
        )
    return formats


def _widths(rows: list[dict[str, Any]]) -> dict[str, float]:
    """Room for the longest text, and for a heading with its filter button."""
    return {
        heading: min(
            MAX_WIDTH,
            max(
                len(heading) + 4,
                14,
                *(len(row[heading]) + 2 for row in rows if isinstance(row[heading], str)),
            ),
        )
        for heading in rows[0]
    }
