"""The part of the market that a question is about: which hospitals, plans, class and setting."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial

import msgspec

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers.plan_filter import choose_plans
from hospital_lakehouse.market.directory.identity import identify
from hospital_lakehouse.market.medicare.own_rates import why_no_own_rates
from hospital_lakehouse.market.plans.classify import PLAN_CLASSES
from hospital_lakehouse.market.services.basket import Basket
from hospital_lakehouse.market.services.codes import Codes, named_codes
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.store.partitions import OnProgress
from hospital_lakehouse.market.store.prices import Prices
from hospital_lakehouse.market.tables.declarations import NO_ROWS, Inputs, chain
from hospital_lakehouse.market.tables.workspace import ResultRow, open_workspace, rows_sql
from hospital_lakehouse.runs.catalog import Run, current, registered_runs

SETTINGS = ("inpatient", "outpatient")
PLANS_NAMED = 8
# Codes times hospitals. The lists behind medians cannot spill to disk.
SERVICES_PER_GB = 5000

_PLAN = dict.fromkeys(("publisher_id", "payer_name", "plan_name"), "VARCHAR")


class Scope(msgspec.Struct, frozen=True):
    payers: Sequence[str] = ()
    plan_class: str | None = None
    setting: str | None = None
    states: Sequence[str] = ()
    publishers: Sequence[str] = ()
    plans: Sequence[str] = ()
    """Each is words that must all be in a plan's name."""
    near: str | None = None
    """A ZIP code."""
    miles: float | None = None

    def __post_init__(self) -> None:
        for name in (*self.payers, *self.plans):
            require_text(name)
        for value, allowed in ((self.plan_class, PLAN_CLASSES), (self.setting, SETTINGS)):
            if value is not None and value not in allowed:
                raise HospitalError(f"{value!r} is not one of {', '.join(allowed)}.")
        if self.miles is not None and self.near is None:
            raise HospitalError("A distance in miles needs a ZIP code to be near.")


EVERYTHING = Scope()


def require_text(typed: str) -> None:
    if not (typed.strip() and "".join(typed.split()).isprintable()):
        raise HospitalError(f"{typed!r} is not a code, words or a payer's name.")


class ScopedMarket:
    """The hospitals in scope. Nothing of any other hospital is read."""

    def __init__(self, prices: Prices, scope: Scope, area_note: str) -> None:
        self.prices = prices
        self.scope = scope
        self.workspace = prices.workspace
        self.settings = prices.settings
        self.hospitals = prices.hospitals
        self.medicare = prices.medicare
        self._area_note = area_note

    @property
    def filters_plans(self) -> bool:
        return bool(self.scope.payers or self.scope.plans)

    def inputs(self, codes: Codes, runs: Sequence[Run] | None = None) -> Inputs:
        """For these codes, with only the contracts of the plans in scope."""
        inputs = dict(self.unfiltered_inputs(codes, runs))
        if self.filters_plans:
            inputs.pop("hospital_price", None)  # The stored prices are of all plans.
            for name in ("common_contract", "other_contract"):
                if inputs[name] != NO_ROWS:
                    inputs[name] = partial(self.of_chosen_plans, inputs[name])
        return inputs

    def basket_inputs(self, basket: Basket) -> Inputs:
        """For any number of codes. What is not stored is computed a few codes at a time."""
        keys, keep = sorted({item.code_key for item in basket.items}), self.workspace.keep
        size = max(1, int(SERVICES_PER_GB * self.workspace.gigabytes) // len(self.hospitals))
        parts = [Codes.of(keys[start : start + size]) for start in range(0, len(keys) or 1, size)]

        @cache
        def by_payer() -> str:
            return keep("FROM payer_price", map(self.inputs, parts))

        @cache
        def by_hospital() -> str:
            of_parts = ({"payer_price": f"{by_payer()} WHERE {part.condition}"} for part in parts)
            return keep("FROM hospital_price", of_parts)

        computed = {"payer_price": by_payer, "hospital_price": by_hospital}
        return {**computed, **self.inputs(basket.codes), "basket": basket.sql}

    def unfiltered_inputs(self, codes: Codes, runs: Sequence[Run] | None = None) -> Inputs:
        return {**self.prices.inputs(codes, runs), "current_file": lambda: self._current_files}

    def of_chosen_plans(self, contracts: str | Callable[[], str]) -> str:
        """An input of contracts, without the plans that are out of scope."""
        inputs = {"any_contract": contracts, "chosen_plan": rows_sql(self.chosen_plans, _PLAN)}
        return chain("FROM chosen_contract", inputs)

    @cached_property
    def all_plans(self) -> list[ResultRow]:
        return self.workspace.records(
            "FROM run_plan ORDER BY ALL", self.prices.inputs(named_codes("common"))
        )

    @cached_property
    def chosen_plans(self) -> list[ResultRow]:
        """Those that the scope's payers and plans mean."""
        scope = self.scope
        return choose_plans(self.all_plans, self.settings.rules, scope.payers, scope.plans)

    def notes(self, usual_class: str | None = None) -> list[str]:
        """What any answer should say about its scope. Some default to one class of plans."""
        replaced = self.workspace.records(
            "SELECT publisher_id, same_file_as FROM current_file WHERE same_file_as IS NOT NULL "
            "ORDER BY ALL",
            {"current_file": self._current_files},
        )
        notes = [self._area_note]
        for row in replaced:
            label = self.hospitals[row["publisher_id"]].label
            notes.append(
                f"{label} has more than one file. {row['same_file_as']} is counted, and "
                f"{row['publisher_id']} is not."
            )
        if self.filters_plans:
            notes.append(self._plans_note(self.scope.plan_class or usual_class))
        return list(filter(None, notes))

    def own_medicare_notes(self, publisher_ids: Iterable[str]) -> Iterator[str]:
        """Why some of these hospitals have no percent of their own Medicare rates."""
        hospitals = [self.hospitals[key] for key in dict.fromkeys(publisher_ids)]
        lacking = defaultdict(list)
        for key, reason in why_no_own_rates(self.workspace.lake, self.medicare, hospitals).items():
            lacking[reason].append(self.hospitals[key].display_name)
        for reason, names in lacking.items():
            who = "any of these hospitals" if 1 < len(names) == len(hospitals) else "; ".join(names)
            yield f"There is no percent of own Medicare for {who}. {reason}"

    @cached_property
    def _current_files(self) -> str:
        return self.workspace.keep("FROM current_file", self.prices.inputs(named_codes("services")))

    def _plans_note(self, plan_class: str | None) -> str:
        plans = [p for p in self.chosen_plans if plan_class in (None, p["plan_class"])]
        plans.sort(key=lambda plan: -plan["rates"])
        names = (" ".join(filter(None, (p["payer_name"], p["plan_name"]))) for p in plans)
        distinct = list(dict.fromkeys(names))
        if len(distinct) > PLANS_NAMED:
            return f"The filter matches {len(distinct):,} plans. `--by contract` lists them."
        return f"The filter matches these plans: {'; '.join(distinct) or 'none in this class'}."


@contextmanager
def open_market(
    lake: Lake, settings: MarketSettings, scope: Scope, progress: OnProgress = lambda *_: None
) -> Iterator[ScopedMarket]:
    area_note, publishers = "", scope.publishers or None
    if scope.near is not None:
        from hospital_lakehouse.market.directory.nearby import Area, near

        area = Area.around(scope.near, scope.miles)
        found = near(lake, area, settings.publishers)
        area_note = found.note
        publishers = [each for each in publishers or found.miles if each in found.miles]
        if not publishers:
            raise HospitalError(
                f"No loaded hospital is within {area.miles:g} miles of {scope.near}. {area_note}"
            )
    with open_prices(lake, settings, publishers, scope.states, progress) as prices:
        if not prices.runs:
            raise HospitalError("No file has been loaded yet. See `civiclake hospital ingest`.")
        market = ScopedMarket(prices, scope, area_note)
        if market.filters_plans:
            market.chosen_plans  # noqa: B018  A name that no file has is refused at once.
        yield market


@contextmanager
def open_prices(
    lake: Lake,
    settings: MarketSettings,
    publishers: Sequence[str] | None = None,
    states: Sequence[str] = (),
    progress: OnProgress = lambda *_: None,
) -> Iterator[Prices]:
    """Choose the hospitals first, in the catalog. A removal waits for the block to end."""
    with lake.reading(), open_workspace(lake) as workspace:
        runs = current(registered_runs(lake.catalog, publishers))
        if unknown := sorted(set(publishers or ()) - runs.keys()):
            raise HospitalError(f"No file has been loaded for {', '.join(unknown)}.")
        hospitals = identify(lake, runs.values(), settings.publishers)
        if hospitals and (wanted := {state.strip().upper() for state in states}):
            known = {each.state for each in hospitals.values() if each.state}
            if wanted.isdisjoint(known):
                listed = ", ".join(sorted(known)) or "no state"
                raise HospitalError(f"No hospital is in that state. The files name {listed}.")
            hospitals = {key: each for key, each in hospitals.items() if each.state in wanted}
        yield Prices(
            workspace, settings, [runs[key] for key in sorted(hospitals)], hospitals, progress
        )
