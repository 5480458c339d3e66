"""The report's content. `html.py` and `workbook.py` lay out the same tables."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from catalog_layout.errors import counted
from hospital_lakehouse.market.answers.study import Study, file_scores
from hospital_lakehouse.market.pages import ranking as ranked
from hospital_lakehouse.market.pages import repricing as repriced
from hospital_lakehouse.market.pages import study as studied
from hospital_lakehouse.market.pages.head_to_head import head_to_head_tables
from hospital_lakehouse.market.pages.text_tables import TextTable, capitalized
from hospital_lakehouse.market.pages.wording import ALLOWED_AMOUNT, filters, plans, study_method
from hospital_lakehouse.market.repricing.reprice import Repricing
from hospital_lakehouse.market.tables.workspace import ResultRow

DEFAULT_TITLE = "Hospital price report"
NO_RANKING = "This report has no ranking, because no two hospitals have enough prices to compare."
# The report's reader has no command line.
_COMMAND_HINT = re.compile(r"(?<=\.)[^.`]*`[^`]*`[^.]*\.")


class Report(NamedTuple):
    title: str
    headline: str
    """Which plans and filters, and how many hospitals are ranked."""
    findings: list[str]
    trust: list[str]
    sections: dict[str, list[TextTable]]
    method: dict[str, str]
    sources: list[tuple[str, str]]
    """Each hospital, and its file."""
    made_on: date


def report_of(
    study: Study,
    title: str | None = None,
    repricing: Repricing | None = None,
) -> Report:
    market, plan_class = study.market, study.plan_class
    ranking, head_to_head, scores = study.ranking(), study.head_to_head(), file_scores(market)
    pairs, levels, cash = study.insurers(), study.insurer_levels(), study.cash()
    has_own_basket = study.has_own_basket
    findings = ranked.findings(study, ranking, head_to_head) or [NO_RANKING]
    trust = list(_trust(study, ranking, scores))
    method = study_method(None if has_own_basket else market.settings.mix, study.scope.setting)
    if market.medicare.years:
        method["Medicare"] = market.medicare.years_note
    if repricing:
        findings.append(repriced.finding(repricing))
        trust += repricing.warnings
        if study.scope.setting:
            trust.append("The repricing covers both inpatient and outpatient claims.")
        method["Repricing"] = repriced.METHOD
    sections = {
        "Head-to-head": head_to_head_tables(head_to_head),
        "Ranking": ranked.ranking_tables(study, ranking),
        "Your claims": repriced.repricing_tables(repricing) if repricing else [],
        "Service lines": list(ranked.line_tables(study, study.levels())),
        "Prices": [studied.prices_table(study.prices(), plan_class)],
        "Insurers": [
            studied.insurers_table(pairs, plan_class),
            studied.insurer_levels_table(levels, plan_class)
            if levels
            else studied.pairs_table(pairs),
        ],
        "Cash prices": [studied.cash_table(cash), studied.cheaper_in_cash_table(cash)],
        "Files": [studied.scorecard_table(scores), ranked.unused_table(ranking)],
    }
    count = sum(bool(row["paid_rank"] or row["contract_rank"]) for row in ranking)
    is_short = count < len(ranking) and not study.scope.setting
    headline = [
        capitalized(plans(plan_class)),
        *filters(study.scope),
        *([f"only the {len(study.basket.items):,} {study.basket.title}"] if has_own_basket else []),
        f"{count:,} of {counted(len(ranking), 'hospital')} ranked{' overall' * is_short}",
    ]
    return Report(
        title or DEFAULT_TITLE,
        "; ".join(headline),
        findings,
        trust,
        {name: tables for name, tables in sections.items() if tables},
        method,
        sorted(_source(study, score) for score in scores),
        date.today(),
    )


def _trust(
    study: Study, ranking: Sequence[ResultRow], scores: Sequence[ResultRow]
) -> Iterator[str]:
    dates = sorted(filter(None, (score["effective_date"] for score in scores)))
    span = " to ".join(dict.fromkeys(f"{day:%B %Y}" for day in dates[:1] + dates[-1:]))
    yield (
        f"The figures come from the hospitals' own price files{f', dated {span}' if span else ''}. "
        "Nobody has audited them, and they say nothing about the quality of care. A difference of "
        "under 10% may be chance."
    )
    if not ranked.PAID.ranked(ranking):
        yield (
            "No hospital has an overall figure from paid claims. Contract prices are the allowed "
            f"amounts that contracts state, and may be below what is really paid. {ALLOWED_AMOUNT}"
        )
    yield from (_COMMAND_HINT.sub("", note).strip() for note in ranked.terms(study, ranking))


def _source(study: Study, score: ResultRow) -> tuple[str, str]:
    identity = study.market.hospitals[score["publisher_id"]]
    ccn = f" CMS knows the hospital as CCN {identity.ccn}." if identity.ccn else ""
    return identity.label, f"Its price file is dated {score['effective_date']}.{ccn}"
