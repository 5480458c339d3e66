"""The part of the market that a question is about: which hospitals, payers, class and setting."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from catalog_layout.engine import list_literal, literal
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.plans.classify import PLAN_CLASSES, PlanRules
from hospital_lakehouse.market.store.packs import OnProgress
from hospital_lakehouse.market.store.prices import StoredPrices, stored_prices
from hospital_lakehouse.market.tables.workspace import Workspace, open_workspace

SETTINGS = ("inpatient", "outpatient")

_NAME_KEY = r"regexp_replace(lower(strip_accents({})), '\[\d+\]|[^\pL\pN]', '', 'g')"
# These code sets are published with marks or padding inside the code.
_RESPELLED = ("NDC", "ICD", "APR-DRG")


class Scope(msgspec.Struct, frozen=True):
    payers: Sequence[str] = ()
    plan_class: str | None = None
    setting: str | None = None
    states: Sequence[str] = ()
    publishers: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in self.payers:
            require_text(name)
        for value, allowed in ((self.plan_class, PLAN_CLASSES), (self.setting, SETTINGS)):
            if value is not None and value not in allowed:
                raise HospitalError(f"{value!r} is not one of {', '.join(allowed)}.")


EVERYTHING = Scope()


def require_text(typed: str) -> None:
    if not (typed.strip() and "".join(typed.split()).isprintable()):
        raise HospitalError(f"{typed!r} is not a code, words or a payer's name.")


class ScopedMarket(msgspec.Struct):
    """A workspace with only the hospitals in scope. Select codes, then compare their prices."""

    workspace: Workspace
    stored: StoredPrices
    rules: PlanRules
    scope: Scope
    rates_left: dict[str, dict[str, int]] = {}
    """For each selected code, its rates as stated and after each filter of the scope."""

    def select(self, codes: str) -> None:
        """Take the stored prices whose `code_key` meets a condition."""
        self.workspace.use(self.stored.of_codes(self.workspace.paths, codes))
        self.workspace.keep("service", "FROM service SEMI JOIN current_file USING (run_id)")

    def select_local(self, keys: Sequence[str]) -> None:
        """Compute the prices of hospitals' own codes, which are not stored."""
        self.read_items(keys)
        self.workspace.forget("hospital_price")
        self.workspace.keep("service")
        self.workspace.keep("contract")

    def read_models(self) -> None:
        """From now on the models are those of the hospitals in scope."""
        chosen = set(self.workspace.values("SELECT run_id FROM current_file"))
        self.workspace.read([run for run in self.stored.runs if run.run_id in chosen])

    def read_items(self, keys: Sequence[str]) -> None:
        """Fill `coded_charge` from the models, with the items that have one of these codes."""
        self.read_models()
        workspace = self.workspace
        # Working out a key is slow, so it is done only for the codes that might have one of these.
        workspace.keep(
            "stg_charge_code", f"FROM stg_charge_code WHERE {' OR '.join(map(_might_be, keys))}"
        )
        workspace.keep(
            "item_code",
            "SELECT DISTINCT item_id, code_key, code_modifiers FROM keyed_code "
            f"WHERE code_key IN {list_literal(keys)}",
        )
        workspace.keep("coded_charge")

    def compare_in_scope(self) -> None:
        """Keep `price_comparison` for the selected prices of its payers, class and setting."""
        workspace, scope = self.workspace, self.scope
        self.rates_left = defaultdict(dict)
        workspace.keep("hospital_price", "FROM hospital_price SEMI JOIN service USING (service_id)")
        self._count("stated")
        if scope.payers:
            # A price is doubtful by what all Medicare plans pay, and not by these payers' alone.
            workspace.keep("own_medicare_price")
            workspace.keep(
                "contract",
                "FROM contract SEMI JOIN service USING (service_id) "
                "WHERE plan_class IS NULL OR plan_id IN (FROM chosen_plan)",
            )
            workspace.keep("hospital_price")
            self._count("other_payers")
        if scope.plan_class:
            in_class = f"plan_class IS NULL OR plan_class = {literal(scope.plan_class)}"
            workspace.keep("hospital_price", f"FROM hospital_price WHERE {in_class}")
            self._count("other_classes")
        if scope.setting:
            workspace.keep("service", f"FROM service WHERE setting = {literal(scope.setting)}")
            self._count("other_setting", "stated")
        workspace.keep("price_comparison")

    def _count(self, step: str, rates: str = "stated - stated_for_both / 2") -> None:
        """A rate for both settings is in two rows, until one setting is chosen."""
        counts = self.workspace.records(
            f"SELECT code_key, sum({rates})::BIGINT AS rates FROM hospital_price "
            "JOIN service USING (code_key, service_id) WHERE plan_class IS NOT NULL GROUP BY ALL"
        )
        for left in self.rates_left.values():
            left[step] = 0
        for row in counts:
            self.rates_left[row["code_key"]][step] = row["rates"]


@contextmanager
def open_market(
    lake: Lake, rules: PlanRules, scope: Scope, progress: OnProgress = lambda *_: None
) -> Iterator[ScopedMarket]:
    with open_workspace(lake) as workspace:
        stored = stored_prices(workspace, rules, progress)
        loaded = {run.publisher_id for run in stored.runs}
        if unknown := sorted(set(scope.publishers) - loaded):
            raise HospitalError(f"No file has been loaded for {', '.join(unknown)}.")
        if not loaded:
            raise HospitalError("No file has been loaded yet. See `civiclake hospital ingest`.")
        workspace.use(stored.sources(workspace.paths))
        _choose_hospitals(workspace, scope)
        if scope.payers:
            _choose_plans(workspace, rules, scope.payers)
        yield ScopedMarket(workspace, stored, rules, scope)


def _choose_hospitals(workspace: Workspace, scope: Scope) -> None:
    if scope.publishers:
        named = list_literal(scope.publishers)
        workspace.keep("judged_file", f"FROM judged_file WHERE publisher_id IN {named}")
    if states := {state.strip().upper() for state in scope.states}:
        known = set(filter(None, workspace.values("SELECT state FROM judged_file")))
        if states.isdisjoint(known):
            listed = ", ".join(sorted(known)) or "no state"
            raise HospitalError(f"No hospital is in that state. The files name {listed}.")
        workspace.keep("judged_file", f"FROM judged_file WHERE state IN {list_literal(states)}")
    workspace.keep("current_file")


def _choose_plans(workspace: Workspace, rules: PlanRules, names: Sequence[str]) -> None:
    """A name that the rules know stands for all plans of that payer, and any other for itself."""
    workspace.keep("run_plan", "FROM run_plan SEMI JOIN current_file USING (run_id)")
    tests = []
    for name in names:
        test = f"{_NAME_KEY.format('payer_name')} = {_NAME_KEY.format(literal(name))}"
        if payer := rules.classify(name, None).payer:
            test += f" OR payer = {literal(payer)}"
        if not workspace.values(f"SELECT 1 FROM run_plan WHERE {test} LIMIT 1"):
            raise HospitalError(
                f"No file names the payer {name!r}. `civiclake hospital payers --matched` lists "
                "those that are recognised."
            )
        tests.append(test)
    workspace.keep("chosen_plan", f"SELECT plan_id FROM run_plan WHERE {' OR '.join(tests)}")


def _might_be(key: str) -> str:
    code_type, _, code = key.partition(":")
    if code_type in _RESPELLED:
        return f"code_type = {literal(code_type)}"
    significant = (code.rpartition("@")[0] or code).lstrip("0").replace(" ", "")
    return f"contains(replace(upper(code), ' ', ''), {literal(significant)})"
