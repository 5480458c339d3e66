"""Pages that need nothing else: no script, and nothing fetched. A hospital's text stays text."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import jinja2
from msgspec.structs import replace

from hospital_lakehouse.market.answers.compare import Answer
from hospital_lakehouse.market.pages import comparison, wording
from hospital_lakehouse.market.pages.documents.report import Report
from hospital_lakehouse.market.pages.text_tables import Cell, TextTable

TEMPLATES = Path(__file__).with_name("templates")
# A longer table scrolls within the page.
ROWS_WITHOUT_SCROLLING = 30
# A longer table of groups prints only the groups that the reader has opened.
ROWS_PRINTED = 3_000


def comparison_page(answer: Answer) -> str:
    return _render("comparison.html", answer=answer, compared=comparison, wording=wording)


def report_page(report: Report) -> str:
    return _render("report.html", report=report)


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {
        "groups": _groups,
        "tall": ROWS_WITHOUT_SCROLLING,
        "printed": ROWS_PRINTED,
    }
    return environment.get_template(template).render(values)


def _groups(table: TextTable) -> Iterator[tuple[list[tuple[str, Cell]], TextTable]]:
    """Each group's leading cells under their headings, and its own table of the other columns."""
    width, *folds = table.folds
    for leading, group in groupby(table.rows, lambda row: row[:width]):
        rows: Sequence[Sequence[Cell]] = list(group)
        kept = [n for n in range(width, len(table.columns)) if folds or any(row[n] for row in rows)]
        inner = replace(
            table,
            columns=[table.columns[n] for n in kept],
            rows=[[row[n] for n in kept] for row in rows],
            folds=folds,
        )
        yield list(zip(table.columns, leading, strict=False)), inner
