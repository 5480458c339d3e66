"""The stored prices of the current files, brought up to date for whoever reads them."""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from catalog_layout.engine import list_literal
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql
from hospital_lakehouse.market.medicare.rates import Rates, current_rates
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.store import packs
from hospital_lakehouse.market.store.packs import Listing, OnProgress, Pack
from hospital_lakehouse.market.tables.declarations import Sources, fingerprint, tables
from hospital_lakehouse.market.tables.workspace import Workspace
from hospital_lakehouse.runs.catalog import Run, current, registered_runs

# Codes are worked through in ranges of about this many prices, so memory does not grow with them.
RANGE_ROWS = 1_500_000


class StoredPrices(msgspec.Struct, frozen=True):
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

    def of_codes(self, paths_sql: PathsSql, codes: str) -> Sources:
        """Only those of the `sources` that depend on the codes."""
        sources = self.sources(paths_sql, codes)
        return {table: sources[table] for table in packs.BY_CODE}

    def code_ranges(self, workspace: Workspace) -> list[str]:
        """Conditions that divide the codes among them."""
        if not self.packs:
            return ["true"]
        paths = workspace.paths(pack.key("hospital_price") for pack in self.packs)
        # Each range reads a row group too many of every pack, which must stay a small part of it.
        rows = max(RANGE_ROWS, 4 * packs.ROW_GROUP_ROWS * len(self.packs))
        return list(workspace.code_ranges(paths, rows))


def stored_prices(
    workspace: Workspace, rules: PlanRules, progress: OnProgress = lambda *_: None
) -> StoredPrices:
    """Store what is missing first. `progress` counts the runs whose prices are being stored."""
    lake = workspace.lake
    stored, listing = _state(lake, rules)
    if not stored.runs or (
        listing.judged_files == stored.judged_files and not listing.missing(stored.runs)
    ):
        return stored
    with lake.cache_lock(packs.FOLDER):
        stored, listing = _state(lake, rules)
        packs.add_packs(workspace, listing, stored.runs, rules, progress)
        if not lake.unsaved:
            packs.merge_packs(workspace, listing, {run.run_id for run in stored.runs})
        stored = replace(stored, packs=listing.packs)
        if stored.runs and listing.judged_files != stored.judged_files:
            _judge_files(workspace, stored, listing)
        packs.write_listing(lake, listing)
    return stored


def current_inputs(lake: Lake, rules: PlanRules) -> str:
    """What `stored_prices` would give as its `inputs`, without storing anything."""
    return _state(lake, rules)[0].inputs


def _state(lake: Lake, rules: PlanRules) -> tuple[StoredPrices, Listing]:
    """What should be stored, and the listing of what is."""
    runs = list(current(registered_runs(lake.catalog)).values())
    listing, benchmark = packs.read_listing(lake, rules), current_rates(lake)
    run_ids = " ".join(sorted(run.run_id for run in runs))
    judged_by = ("FROM file_plausibility", tables()["judged_file"].query)
    inputs = fingerprint(*judged_by, listing.fingerprint, benchmark.version, run_ids)
    return StoredPrices(runs, benchmark, inputs, listing.packs if runs else []), listing


def _judge_files(workspace: Workspace, stored: StoredPrices, listing: Listing) -> None:
    """Count each file's implausible prices, in a market where every file still has its vote."""
    run_ids = list_literal(run.run_id for run in stored.runs)
    workspace.use(stored.sources(workspace.paths))
    workspace.keep("run_file", f"FROM run_file WHERE run_id IN {run_ids}")
    workspace.keep(
        "judged_file", "SELECT *, 0 AS judged_prices, 0 AS implausible_prices FROM run_file"
    )
    workspace.keep("current_file")
    ranges = stored.code_ranges(workspace)
    workspace.keep_in_parts(
        "file_plausibility", (stored.of_codes(workspace.paths, codes) for codes in ranges)
    )
    workspace.forget("judged_file")
    totals = "SELECT run_id, sum(COLUMNS(* EXCLUDE (run_id))) AS '\\0' FROM file_plausibility"
    workspace.keep("plausibility_count", f"{totals} GROUP BY run_id")
    draft = workspace.scratch / "judged.parquet"
    workspace.save(tables()["judged_file"], draft, packs.ROW_GROUP_ROWS)
    workspace.clear()
    listing.sizes[stored.judged_files] = draft.stat().st_size
    workspace.lake.cache.publish([(draft, stored.judged_files)])
    listing.retire(filter(None, [listing.judged_files]))
    listing.judged_files = stored.judged_files
