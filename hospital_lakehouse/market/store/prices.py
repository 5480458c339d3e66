"""The stored prices of the current files, brought up to date for whoever reads them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql
from hospital_lakehouse.market.medicare.rates import Rates, current_rates
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.store import packs
from hospital_lakehouse.market.store.packs import Listing, OnProgress, Pack
from hospital_lakehouse.market.tables.declarations import Sources, fingerprint, tables
from hospital_lakehouse.market.tables.workspace import Workspace, open_workspace, rows_sql
from hospital_lakehouse.runs.catalog import Run, current, registered_runs

# Codes are worked through in ranges of about this many prices, so memory does not grow with them.
RANGE_ROWS = 1_500_000

_COUNTS = ("prices", "figured_prices", "judged_prices", "implausible_prices")


@dataclass(frozen=True)
class StoredPrices:
    runs: Sequence[Run]
    benchmark: Rates
    inputs: str
    """A digest of the runs, the benchmark, the plan rules and the SQL."""
    packs: Sequence[Pack]

    @property
    def judged_files(self) -> str:
        return f"{packs.FOLDER}/judged-{self.inputs}.parquet"

    def sources(self, paths_sql: PathsSql, codes: str = "true") -> Sources:
        """All that the market's tables read. `codes` is a condition on `code_key`."""
        judged = [self.judged_files] if self.runs else []
        return packs.pack_sources(self.packs, paths_sql, codes) | {
            "judged_file": partial(tables()["judged_file"].scan, judged, paths_sql),
            "medicare_price": partial(self.benchmark.sql, paths_sql),
        }

    def code_ranges(self, workspace: Workspace) -> list[str]:
        """Conditions that divide the codes among them."""
        if not self.packs:
            return ["true"]
        paths = workspace.paths(pack.key("hospital_price") for pack in self.packs)
        # Each range reads a row group too many of every pack, which must stay a small part of it.
        rows = max(RANGE_ROWS, 4 * packs.ROW_GROUP_ROWS * len(self.packs))
        return list(workspace.code_ranges(paths, rows))


def stored_prices(
    lake: Lake, rules: PlanRules, progress: OnProgress = lambda *_: None
) -> StoredPrices:
    """Store what is missing first. `progress` counts the runs whose prices are being stored."""
    stored, listing = _look(lake, rules)
    if not stored.runs or (
        listing.judged_files == stored.judged_files and not listing.missing(stored.runs)
    ):
        return stored
    with lake.cache_lock(packs.FOLDER):
        stored, listing = _look(lake, rules)
        packs.add_packs(lake, listing, stored.runs, rules, progress)
        if not lake.unsaved:
            packs.merge_packs(lake, listing, {run.run_id for run in stored.runs})
        stored = replace(stored, packs=listing.packs)
        if stored.runs and listing.judged_files != stored.judged_files:
            _judge_files(lake, stored, listing)
        packs.write_listing(lake, listing)
    return stored


def current_inputs(lake: Lake, rules: PlanRules) -> str:
    """What `stored_prices` would give as its `inputs`, without storing anything."""
    return _look(lake, rules)[0].inputs


def _look(lake: Lake, rules: PlanRules) -> tuple[StoredPrices, Listing]:
    runs = list(current(registered_runs(lake.catalog)).values())
    listing, benchmark = packs.read_listing(lake, rules), current_rates(lake)
    run_ids = " ".join(sorted(run.run_id for run in runs))
    judged_by = ("FROM file_plausibility", tables()["judged_file"].query)
    inputs = fingerprint(*judged_by, listing.fingerprint, benchmark.version, run_ids)
    return StoredPrices(runs, benchmark, inputs, listing.packs if runs else []), listing


def _judge_files(lake: Lake, stored: StoredPrices, listing: Listing) -> None:
    """Count each file's implausible prices, in a market where every file still has its vote."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    current_runs = rows_sql([{"run_id": run.run_id} for run in stored.runs], {"run_id": "VARCHAR"})
    with open_workspace(lake) as workspace:
        workspace.use(stored.sources(workspace.paths) | _counted([]))
        workspace.forget("judged_file")
        workspace.keep("run_file", f"FROM run_file SEMI JOIN ({current_runs}) USING (run_id)")
        workspace.keep("current_file")
        for codes in stored.code_ranges(workspace):
            by_code = packs.pack_sources(stored.packs, workspace.paths, codes)
            workspace.use({table: by_code[table] for table in packs.BY_CODE})
            for row in workspace.records("FROM file_plausibility"):
                counts[row.pop("run_id")].update(row)
        workspace.use(_counted([{"run_id": run_id, **each} for run_id, each in counts.items()]))
        draft = workspace.scratch / "judged.parquet"
        workspace.save(tables()["judged_file"], draft, packs.ROW_GROUP_ROWS)
        lake.cache.publish([(draft, stored.judged_files)])
        listing.sizes[stored.judged_files] = draft.stat().st_size
    listing.retire(filter(None, [listing.judged_files]))
    listing.judged_files = stored.judged_files


def _counted(rows: Sequence[object]) -> Sources:
    types = {"run_id": "VARCHAR"} | dict.fromkeys(_COUNTS, "BIGINT")
    return {"plausibility_count": rows_sql(rows, types)}
