"""The prices of some hospitals' current files: every input that the market's SQL reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial

from catalog_layout.engine import list_literal, literal
from catalog_layout.query.scans import PathsSql
from hospital_lakehouse.market.directory.identity import Identity, identity_sql
from hospital_lakehouse.market.medicare.own_rates import own_rates_sql
from hospital_lakehouse.market.medicare.rates import current_rates
from hospital_lakehouse.market.plans.classify import PLAN_CLASSES
from hospital_lakehouse.market.services.basket import Basket
from hospital_lakehouse.market.services.codes import Codes, Reach, named_codes
from hospital_lakehouse.market.services.common import common_services
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.store.partitions import OnProgress, Partitions
from hospital_lakehouse.market.store.versions import Versions
from hospital_lakehouse.market.tables.declarations import (
    NO_ROWS,
    Inputs,
    MarketTable,
    of_kind,
    tables,
)
from hospital_lakehouse.market.tables.workspace import ResultRow, Workspace, model_inputs, rows_sql
from hospital_lakehouse.runs.catalog import Run

_COMMON_SERVICE = dict.fromkeys(("code_key", "setting", "line"), "VARCHAR") | {
    "in_basket": "BOOLEAN"
}
_PLAN_LABEL = dict.fromkeys(
    ("publisher_id", "payer_name", "plan_name", "payer_plan_key", "payer", "plan_class"), "VARCHAR"
) | {"is_large": "BOOLEAN"}

CONTRACTS_PER_GB = 300_000

_STORED_PRICES = {Reach.SERVICES: ["common_price"], Reach.EVERY: ["common_price", "other_price"]}

# What the parameters are unless a question says otherwise.
_DEFAULTS = {
    "$setting": "NULL",
    "$has_basket": "false",
    "$weights_are_counts": "true",
    "$by_payer": "false",
    "$by_methodology": "false",
    "$pairs_payers": "true",
    "$plan_classes": list_literal(PLAN_CLASSES),
    "basket": Basket("", []).sql,
}


def alone(table: MarketTable) -> Inputs:
    """The inputs under which a stored table depends on no other hospital."""
    return {"counted_file": NO_ROWS, "$by_payer": str(table.header.get("by_payer", False))}


class Prices:
    """A stored table is computed for a hospital when a query first reads it."""

    def __init__(
        self,
        workspace: Workspace,
        settings: MarketSettings,
        runs: Sequence[Run],
        hospitals: dict[str, Identity],
        progress: OnProgress = lambda *_: None,
    ) -> None:
        self.workspace = workspace
        self.settings = settings
        self.runs = runs
        self.hospitals = hospitals
        self.medicare = current_rates(workspace.lake)
        versions = Versions(settings, self.medicare, hospitals)
        self.partitions = Partitions(workspace, versions, self._inputs_to_store, progress)

    @property
    def has_medicare(self) -> bool:
        """Whether Medicare's tables are complete enough to judge prices by."""
        return bool(self.medicare.years and self.medicare_coverage["has_medicare"])

    @cached_property
    def medicare_coverage(self) -> ResultRow:
        return self.workspace.records("FROM medicare_coverage", {"benchmark": self._benchmark})[0]

    def inputs(self, codes: Codes, runs: Sequence[Run] | None = None) -> Inputs:
        """For queries in the workspace about these codes, at all of the hospitals or at some."""
        inputs = self.portable_inputs(codes, self.workspace.paths, runs)
        return {**inputs, "benchmark": lambda: self._benchmark}

    def portable_inputs(
        self, codes: Codes, paths_sql: PathsSql, runs: Sequence[Run] | None = None
    ) -> Inputs:
        """The same for a view, whose query runs in another database."""
        runs = self.runs if runs is None else runs
        hospitals = [self.hospitals[run.publisher_id] for run in runs]

        def scan(table: MarketTable, runs: Sequence[Run] = runs) -> str:
            return self.partitions.scan(table, runs, paths_sql)

        inputs = {
            **_DEFAULTS,
            **self._references(paths_sql),
            **model_inputs(runs, paths_sql),
            **{table.name: partial(scan, table) for table in of_kind("stored")},
            "facility_count": lambda: scan(tables()["facility_count"], self._sharing_a_ccn(runs)),
            "hospital_identity": partial(identity_sql, hospitals),
            "own_medicare": partial(own_rates_sql, self.medicare, hospitals, paths_sql),
            "plan_label": partial(self._plan_labels, runs),
            "$codes": codes.condition,
            "$has_medicare": lambda: str(self.has_medicare),
            "$yardstick": lambda: "'medicare'" if self.has_medicare else "'market'",
        }
        if codes.reach <= Reach.COMMON:
            inputs["other_contract"] = NO_ROWS
        if stored := _STORED_PRICES.get(codes.reach):
            scans = (scan(tables()[name]) for name in stored)
            inputs["hospital_price"] = cache(
                lambda: f"FROM ({' UNION ALL '.join(scans)}) WHERE {codes.condition}"
            )
        return inputs

    def level_inputs(self, inputs: Inputs) -> Inputs:
        """Add what `level` needs. Only without Medicare's tables does it read any prices."""
        return {**inputs, "market_total": NO_ROWS} if self.has_medicare else inputs

    def code_ranges(self, names: Sequence[str], runs: Sequence[Run], rows_per_gb: int) -> list[str]:
        """Conditions that divide stored tables, by their files' statistics, into parts that fit."""
        partitions = (each for name in names for each in self.partitions.of(tables()[name], runs))
        if not (keys := [key for partition in partitions for key in partition.file_keys]):
            return ["true"]
        # Each range reads a row group too many of every file, which must stay a small part of it.
        size = max(rows_per_gb * self.workspace.gigabytes, 1000 * len(keys))
        row_groups = self.workspace.records(
            "SELECT stats_min_value AS first_key, row_group_num_rows AS rows "
            f"FROM parquet_metadata({self.workspace.paths(keys)}) "
            "WHERE path_in_schema = 'code_key' AND first_key IS NOT NULL ORDER BY first_key",
            {},
        )
        ranges, start, taken = [], "", 0
        for group in row_groups:
            if taken >= size and (end := group["first_key"]) != start:
                ranges.append(f"code_key >= {literal(start)} AND code_key < {literal(end)}")
                start, taken = end, 0
            taken += group["rows"]
        return [*ranges, f"code_key >= {literal(start)}"]

    def _inputs_to_store(self, table: MarketTable, runs: Sequence[Run]) -> Iterator[Inputs]:
        codes = named_codes(table.header.get("codes", "common"))
        inputs = {**self.inputs(codes, runs), **alone(table)}
        del inputs[table.name]
        if table.name == "common_price":
            del inputs["hospital_price"]
        if table.name != "other_price":
            yield inputs
            return
        # The lists behind medians cannot spill to disk, and one file may have millions.
        for part in self.code_ranges(("common_contract", "other_contract"), runs, CONTRACTS_PER_GB):
            yield {**inputs, "$codes": f"{codes.condition} AND {part}"}

    def _sharing_a_ccn(self, runs: Sequence[Run]) -> list[Run]:
        ccns = {run.publisher_id: self.hospitals[run.publisher_id].ccns for run in runs}
        files = Counter(ccn for each in ccns.values() for ccn in each)
        return [run for run in runs if any(files[ccn] > 1 for ccn in ccns[run.publisher_id])]

    @cached_property
    def _benchmark(self) -> str:
        return self.workspace.keep("FROM benchmark", self._references(self.workspace.paths))

    def _references(self, paths_sql: PathsSql) -> Inputs:
        services = [each._asdict() | {"code_key": each.code_key} for each in common_services()]
        mix = [{"service_line": line, "share": share} for line, share in self.settings.mix.items()]
        return {
            "medicare_price": partial(self.medicare.sql, paths_sql),
            "common_service": partial(rows_sql, services, _COMMON_SERVICE),
            "mix": partial(rows_sql, mix, {"service_line": "VARCHAR", "share": "DOUBLE"}),
        }

    def _plan_labels(self, runs: Sequence[Run]) -> str:
        """Each payer and plan that these files name, classified."""
        rules = self.settings.rules
        large = set(rules.large_insurers())
        plans = self.workspace.records(
            "SELECT DISTINCT publisher_id, payer_name, plan_name, payer_plan_key "
            "FROM stg_payer_rate",
            model_inputs(runs, self.workspace.paths),
        )
        for plan in plans:
            state = self.hospitals[plan["publisher_id"]].state
            plan |= rules.classify(plan["payer_name"], plan["plan_name"], state)._asdict()
            plan["is_large"] = not large.isdisjoint({(plan["payer"], None), (plan["payer"], state)})
        return rows_sql(plans, _PLAN_LABEL)
