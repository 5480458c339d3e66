"""The market's answers from Python. The commands ask their questions here too."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import asdict

from catalog_layout.engine import connect
from catalog_layout.storage.local import replacing
from civiclake.errors import CiviclakeError
from civiclake.home import Home

if TYPE_CHECKING:
    from polars import DataFrame

    from hospital_lakehouse.market.answers.compare import Answer, Breakdown
    from hospital_lakehouse.market.answers.scope import Scope, ScopedMarket
    from hospital_lakehouse.market.answers.study import Study
    from hospital_lakehouse.market.repricing.reprice import Basis, Repricing

FilePath = str | os.PathLike[str]
ProgressBar = Callable[[], AbstractContextManager[Callable[..., None]]]
_LISTS = {"payer": "payers", "plan": "plans", "state": "states", "publisher": "publishers"}


class Questions:
    """Each answer is a Polars frame of the rows that its command writes with `--output`.

    A question is narrowed by `plan_class`, `payers`, `plans`, `setting`, `near`, `miles`, `states`
    and `publishers`. A basket or claims are a file, or a Polars, Arrow or pandas frame.
    """

    def __init__(
        self,
        home: Home,
        warn: Callable[[str], None] = warnings.warn,
        progress: ProgressBar = lambda: nullcontext(lambda *_: None),
    ) -> None:
        self.home, self._warn, self._progress = home, warn, progress

    def compare(
        self,
        *services: str | int,
        by: "Breakdown | None" = None,
        html: FilePath | None = None,
        **scope: Any,
    ) -> "DataFrame":
        """The hospitals' prices for codes or words, or by `payer`, `methodology` or `contract`."""
        answer = self.comparison([*map(str, services)], by, html, **scope)
        return _frame(comparison_rows(answer), "" if by else "price_comparison")

    def rank(
        self, basket: Any = None, by: Literal["line", "head-to-head"] | None = None, **scope: Any
    ) -> "DataFrame":
        """The hospitals, lowest first; or each `line`; or two hospitals' `head-to-head`."""
        with self.open_study(basket, **scope) as study:
            view, rows = ranking_rows(study, by)
        return _frame(rows, view)

    def insurers(
        self, *payers: str, basket: Any = None, by: Literal["hospital"] | None = None, **scope: Any
    ) -> "DataFrame":
        """Pairs of insurers, or each one's percent of Medicare at each `hospital`."""
        _require(by, "hospital")
        with self.open_study(basket, **({"payers": payers} | scope)) as study:
            if by:
                return _frame(study.insurer_levels())
            return _frame(study.insurers(), "payer_comparison")

    def cash(self, basket: Any = None, **scope: Any) -> "DataFrame":
        """Cash prices beside the prices of employer plans."""
        with self.open_study(basket, **scope) as study:
            return _frame(study.cash(), "cash_comparison")

    def scorecard(self, **scope: Any) -> "DataFrame":
        """How far each hospital's file can be trusted."""
        from hospital_lakehouse.market.answers.study import file_scores

        with self.open_market(**scope) as market:
            return _frame(file_scores(market), "file_score")

    def reprice(
        self,
        claims: Any,
        by: Literal["payer"] | None = None,
        basis: "Basis | None" = None,
        unpriced: bool = False,
        **scope: Any,
    ) -> "DataFrame":
        """What claims would have cost at each hospital, or the codes that were `unpriced`."""
        with self.open_market(**scope) as market:
            repricing = self.repricing(market, claims, by, basis)
        return _frame(repricing.unpriced if unpriced else repricing.rows)

    def report(
        self,
        html: FilePath | None = None,
        xlsx: FilePath | None = None,
        *,
        title: str | None = None,
        claims: Any = None,
        basket: Any = None,
        **scope: Any,
    ) -> None:
        """Write the report as a page, a workbook or both."""
        from hospital_lakehouse.market.pages.documents.html import report_page
        from hospital_lakehouse.market.pages.documents.report import NO_RANKING, report_of
        from hospital_lakehouse.market.pages.documents.workbook import report_workbook

        if not (html or xlsx):
            raise CiviclakeError(
                "Name a file to write: --html for a page, or --xlsx for a workbook."
            )
        refuse_overwriting([html, xlsx], [claims, basket])
        with self.open_study(basket, **scope) as study:
            repricing = None if claims is None else self.repricing(study.market, claims)
            report = report_of(study, title, repricing)
        if NO_RANKING in report.findings:
            self._warn(NO_RANKING)
        if html:
            _save(html, report_page(report).encode())
        if xlsx:
            _save(xlsx, report_workbook(report))

    def changes(
        self,
        publisher: str,
        old: str | None = None,
        new: str | None = None,
        only: str | Sequence[str] = ("added", "removed", "raised", "lowered", "reworded"),
        limit: int | None = None,
    ) -> "DataFrame":
        """The prices that changed between two of a publisher's files, the largest change first."""
        from hospital_lakehouse.market.answers.changes import open_changes

        home = self.home.reopened()
        with (
            home.lake() as lake,
            open_changes(lake, home.plan_rules(), publisher, old, new) as found,
        ):
            return found.largest([only] if isinstance(only, str) else only, limit).pl()

    def payers(self, matched: bool = False, limit: int = 30) -> "DataFrame":
        """The plans whose class or payer is unknown, or those that are `matched`."""
        from hospital_lakehouse.market.answers.study import commonest_plans

        home = self.home.reopened()
        with home.lake() as lake, self._progress() as progress:
            return _frame(
                commonest_plans(lake, home.market_settings(), matched, limit, progress)[0], "plan"
            )

    def find(
        self,
        words: str = "",
        near: str | int | None = None,
        miles: float | None = None,
        state: str | Sequence[str] = (),
    ) -> "DataFrame":
        """The directory's hospitals, and whether each is loaded, recorded or missing."""
        from hospital_lakehouse.market.directory.nearby import Area, Coverage

        home, scope = self.home.reopened(), _scope({"near": near, "miles": miles, "state": state})
        area = Area.around(scope.near, miles) if scope.near else None
        with home.lake() as lake:
            found = Coverage(lake, home.settings.hospitals).find(words, scope.states, area)
        return _frame(list(map(asdict, found)))

    @contextmanager
    def open_market(self, **scope: Any) -> Iterator["ScopedMarket"]:
        from hospital_lakehouse.market.answers.scope import open_market

        home, narrowed = self.home.reopened(), _scope(scope)
        with (
            home.lake() as lake,
            self._progress() as progress,
            open_market(lake, home.market_settings(), narrowed, progress) as market,
        ):
            yield market

    @contextmanager
    def open_study(self, basket: Any = None, **scope: Any) -> Iterator["Study"]:
        from hospital_lakehouse.market.answers.study import study_of

        with self.open_market(**scope) as market:
            if basket is not None:
                from hospital_lakehouse.market.answers.baskets import read_basket

                basket = read_basket(market, basket, self._warn)
            yield study_of(market, basket)

    def comparison(
        self,
        queries: list[str],
        by: "Breakdown | None",
        html: FilePath | None,
        in_full: bool = False,
        **scope: Any,
    ) -> "Answer":
        from hospital_lakehouse.market.answers.compare import Question, compare

        _require(by, "payer", "methodology", "contract")
        home, question = (
            self.home.reopened(),
            Question(queries, _scope(scope), by, in_full or bool(html)),
        )
        with home.lake() as lake, self._progress() as progress:
            answer = compare(lake, home.market_settings(), question, progress)
        if html:
            from hospital_lakehouse.market.pages.documents.html import comparison_page

            _save(html, comparison_page(answer).encode())
        return answer

    def repricing(
        self,
        market: "ScopedMarket",
        claims: Any,
        by: str | None = None,
        basis: "Basis | None" = None,
    ) -> "Repricing":
        from hospital_lakehouse.market.repricing.reprice import reprice

        _require(by, "payer")
        _require(basis, "paid", "contract")
        repricing = reprice(market, claims, bool(by), basis)
        for warning in repricing.warnings:
            self._warn(warning)
        return repricing


def comparison_rows(answer: "Answer") -> list[dict[str, Any]]:
    if answer.question.by:
        return [row for each in answer.comparisons for row in each.breakdown]
    return answer.prices


def ranking_rows(study: "Study", by: str | None) -> tuple[str, list[dict[str, Any]]]:
    """With the name of the view that they are from."""
    _require(by, "line", "head-to-head")
    if by == "head-to-head":
        if (count := len(study.market.hospitals)) != 2:
            raise CiviclakeError(
                f"A head-to-head takes two hospitals, not {count:,}. Choose them with --publishers."
            )
        return "", study.head_to_head()
    return ("price_level", study.levels()) if by else ("price_index", study.ranking())


def refuse_overwriting(outputs: Sequence[FilePath | None], inputs: Sequence[Any]) -> None:
    """Also refuses a missing folder, before the work and not after it."""
    taken = {
        Path(each).expanduser().resolve() for each in inputs if isinstance(each, str | os.PathLike)
    }
    for output in filter(None, outputs):
        path = Path(output).expanduser().resolve()
        if path in taken:
            raise CiviclakeError(f"{output} is named twice, and would be overwritten.")
        if not path.parent.is_dir():
            raise CiviclakeError(f"There is no folder {path.parent}.")
        taken.add(path)


def _save(path: FilePath, content: bytes) -> None:
    with replacing(Path(path).expanduser()) as draft:
        draft.write_bytes(content)


def _require(value: str | None, *allowed: str) -> None:
    if value is not None and value not in allowed:
        raise CiviclakeError(f"{value!r} is not one of {', '.join(allowed)}.")


def _scope(given: dict[str, Any]) -> "Scope":
    """One name stands for a list of one. States and publishers may also be `a,b`."""
    from hospital_lakehouse.market.answers.scope import Scope

    fields = {_LISTS.get(name, name): value for name, value in given.items() if value is not None}
    for name in fields.keys() & _LISTS.values():
        names = [fields[name]] if isinstance(fields[name], str) else list(fields[name])
        is_spaced = name in ("payers", "plans")
        fields[name] = names if is_spaced else " ".join(names).replace(",", " ").split()
    if "near" in fields:
        fields["near"] = str(fields["near"]).zfill(5)
    return Scope(**fields)


def _frame(records: list[dict[str, Any]], view: str = "") -> "DataFrame":
    """With the view's declared types, also where a column is empty."""
    import polars

    from catalog_layout.query.scans import empty_scan
    from hospital_lakehouse.market.tables.declarations import tables

    if not view:
        return polars.DataFrame(records, infer_schema_length=None)
    with connect(None) as db:
        schema = db.sql(empty_scan(tables()[view].columns)).pl().schema
    if not records:
        return polars.DataFrame(schema=schema)
    return polars.DataFrame(records, schema_overrides=schema, infer_schema_length=None)
