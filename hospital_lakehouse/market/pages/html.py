"""Pages that need nothing else: no script, and nothing fetched. A hospital's text stays text."""

from pathlib import Path

import jinja2

from hospital_lakehouse.market.answers.compare import Answer
from hospital_lakehouse.market.answers.study import Study
from hospital_lakehouse.market.pages import comparison, grids, report, study

TEMPLATES = Path(__file__).with_name("templates")


def comparison_page(answer: Answer) -> str:
    return _render("comparison.html", answer=answer)


def report_page(of: Study) -> str:
    values = {"studied": study, "ticks": report.TICKS, "place": report.place}
    return _render("report.html", report=report.Report.of(of), **values)


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {"compared": comparison, "grids": grids}
    return environment.get_template(template).render(values)
