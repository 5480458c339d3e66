"""Packs: the prices of some runs, computed once and stored sorted by code in small row groups.

They are a cache, kept in the lake but outside the catalog. A run's prices change only with the SQL
or the plan rules, so a pack is either right or absent, and whoever needs an absent one adds it.
Several runs share a pack, so that a look-up opens few files.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import duckdb
import msgspec

from catalog_layout.engine import list_literal, parquet_sql, paths_literal
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.tables.declarations import Sources, fingerprint, tables
from hospital_lakehouse.market.tables.workspace import Workspace, open_workspace
from hospital_lakehouse.models.declarations import TRIBUTARY
from hospital_lakehouse.runs.catalog import Run

FOLDER = f"{TRIBUTARY}/stored-prices"
LISTING = f"{FOLDER}/listing.json"
# Release 0.1.0 kept its cache here.
OLD_FOLDER = f"{TRIBUTARY}/price-index"

ROW_GROUP_ROWS = 16_384
BY_CODE = {
    "service": ROW_GROUP_ROWS // 4,
    "contract": ROW_GROUP_ROWS,
    "hospital_price": ROW_GROUP_ROWS,
}
"""A pack's sorted tables, and the rows of a row group: what a look-up reads of each."""
BY_RUN = ("run_plan", "run_file")
_IN_ORDER = "ORDER BY code_key"

PACK_RATES = 2_500_000
PACK_RUNS = 500
# A median's values cannot spill, and millions of them at once take many times as long.
RANGE_CONTRACTS = 200_000
MAX_SMALL_PACKS = 8
# A query, or an exported warehouse, that names a retired file has this long to use it.
KEEP_RETIRED_SECONDS = 24 * 60 * 60

OnProgress = Callable[[int, int], None]
"""Called with how much is done, and how much there is."""


class Pack(msgspec.Struct):
    name: str
    rates: dict[str, int]
    """The number of rates of each run, by its id."""

    def key(self, table: str) -> str:
        return f"{FOLDER}/{self.name}/{table}.parquet"

    @property
    def keys(self) -> list[str]:
        return [self.key(table) for table in (*BY_CODE, *BY_RUN)]


class Listing(msgspec.Struct):
    fingerprint: str
    packs: list[Pack] = []
    judged_files: str | None = None
    """The key of the table `judged_file`, whose name is a digest of all that it was made from."""
    sizes: dict[str, int] = {}
    retired: dict[str, float] = {}
    """Files that are no longer listed, and when they may be deleted."""

    def retire(self, keys: Iterable[str]) -> None:
        self.retired |= dict.fromkeys(keys, time.time() + KEEP_RETIRED_SECONDS)

    def missing(self, runs: Iterable[Run]) -> list[Run]:
        stored = {run_id for pack in self.packs for run_id in pack.rates}
        return [run for run in runs if run.run_id not in stored]


def read_listing(lake: Lake, rules: PlanRules) -> Listing:
    """Whatever is damaged, or was made by other rules, counts as absent."""
    made_by = (tables()[table].query for table in (*BY_CODE, *BY_RUN))
    # Ids are DuckDB's hashes, which another version may compute otherwise.
    expected = fingerprint(*made_by, rules.digest, duckdb.__version__)
    listing = _stored_listing(lake)
    if listing.fingerprint != expected:
        fresh = Listing(expected, retired=listing.retired)
        fresh.retire(listing.sizes)
        return fresh
    return listing


def pack_sources(packs: Sequence[Pack], paths_sql: PathsSql, codes: str = "true") -> Sources:
    """The stored tables. `codes` is a condition on `code_key`."""

    def scan(table: str) -> str:
        whole = tables()[table].scan([pack.key(table) for pack in packs], paths_sql)
        return f"FROM ({whole}) WHERE {codes}" if table in BY_CODE else whole

    return {table: partial(scan, table) for table in (*BY_CODE, *BY_RUN)}


def add_packs(
    workspace: Workspace,
    listing: Listing,
    runs: Sequence[Run],
    rules: PlanRules,
    progress: OnProgress,
) -> None:
    """Store the prices of those runs that lack them. The caller holds the lock."""
    missing = listing.missing(runs)
    done = 0
    for batch in _batches(_rate_counts(workspace, missing)):
        progress(done, len(missing))
        workspace.read([run for run in missing if run.run_id in batch])
        workspace.keep("item_code")
        workspace.keep("stated_plan")
        workspace.use({"plan_label": workspace.plan_labels(rules, "stated_plan")})
        for table in ("run_plan", "placed_charge", "coded_charge", "service"):
            workspace.keep(table)
        _store(workspace, listing, batch)
        done += len(batch)
        write_listing(workspace.lake, listing)


def merge_packs(workspace: Workspace, listing: Listing, live: Collection[str]) -> None:
    """Rewrite those that are half out of date, and the small ones of single loads, once many."""

    def is_outdated(pack: Pack) -> bool:
        dead = [rates for run_id, rates in pack.rates.items() if run_id not in live]
        return bool(dead) and 2 * sum(dead) >= sum(pack.rates.values())

    def is_small(pack: Pack) -> bool:
        return sum(pack.rates.values()) < PACK_RATES / 2 and len(pack.rates) < PACK_RUNS / 2

    is_crowded = sum(map(is_small, listing.packs)) > MAX_SMALL_PACKS
    wasteful = [p for p in listing.packs if is_outdated(p) or (is_crowded and is_small(p))]
    _rewrite(workspace, listing, wasteful, live)


def forget_runs_but(lake: Lake, kept: Collection[str]) -> None:
    """Delete at once all that is stored of any other run."""
    with lake.lock(FOLDER), open_workspace(lake) as workspace:
        listing = _stored_listing(lake)
        _rewrite(workspace, listing, [p for p in listing.packs if p.rates.keys() - set(kept)], kept)
        listing.judged_files, listing.retired = None, {}
        write_listing(lake, listing)


def write_listing(lake: Lake, listing: Listing) -> None:
    """Then delete what was retired long enough ago, and what a killed writer left."""
    listed = {listing.judged_files, *(key for pack in listing.packs for key in pack.keys)}
    listing.sizes = {key: size for key, size in listing.sizes.items() if key in listed}
    listing.retired = {key: until for key, until in listing.retired.items() if until > time.time()}
    lake.cache.write(LISTING, msgspec.json.encode(listing))
    kept = {LISTING, *listed, *listing.retired}
    files = [*lake.cache.list(FOLDER), *lake.cache.list(OLD_FOLDER)]
    lake.cache.delete([file.key for file in files if file.key not in kept])


def _stored_listing(lake: Lake) -> Listing:
    storage = lake.cache if lake.is_unsaved(LISTING) else lake.storage
    try:
        listing = msgspec.json.decode(storage.read(LISTING), type=Listing)
    except (MissingFileError, msgspec.DecodeError):
        return Listing("")
    files = (file for each in {lake.storage, storage} for file in each.list(FOLDER))
    whole = {file.key for file in files if listing.sizes.get(file.key) == file.size}
    listing.packs = [pack for pack in listing.packs if whole.issuperset(pack.keys)]
    listing.judged_files = listing.judged_files if listing.judged_files in whole else None
    return listing


def _rewrite(
    workspace: Workspace, listing: Listing, packs: Sequence[Pack], kept: Collection[str]
) -> None:
    """Replace packs by others that hold only the `kept` runs, copied and not computed again."""
    rates = {run: count for pack in packs for run, count in pack.rates.items() if run in kept}
    for batch in _batches(rates):
        inputs = [pack for pack in packs if pack.rates.keys() & batch.keys()]
        workspace.use(pack_sources(inputs, workspace.paths))
        for table in ("service", *BY_RUN):
            workspace.keep(table, f"FROM {table} WHERE run_id IN {list_literal(batch)}")
        workspace.keep("contract", "FROM contract SEMI JOIN service USING (service_id)")
        _store(workspace, listing, batch)
    listing.packs = [pack for pack in listing.packs if pack not in packs]
    listing.retire(key for pack in packs for key in pack.keys)


def _store(workspace: Workspace, listing: Listing, rates: dict[str, int]) -> None:
    """Make a pack of the workspace's tables, and clear it."""
    pack = Pack(os.urandom(8).hex(), rates)

    def save(table: str, order: str = "") -> tuple[Path, str]:
        draft = workspace.scratch / f"{pack.name}-{table}"
        workspace.save(tables()[table], draft, BY_CODE.get(table, ROW_GROUP_ROWS), order)
        listing.sizes[pack.key(table)] = draft.stat().st_size
        return draft, pack.key(table)

    drafts = [save("service", _IN_ORDER), save("contract", _IN_ORDER)]
    contracts = [drafts[-1][0]]
    ranges = workspace.code_ranges(paths_literal(contracts), RANGE_CONTRACTS)
    parts = ({"contract": f"FROM {parquet_sql(contracts)} WHERE {codes}"} for codes in ranges)
    workspace.keep_in_parts("hospital_price", parts, _IN_ORDER)
    drafts += map(save, ("hospital_price", *BY_RUN))
    workspace.lake.cache.publish(drafts)
    listing.packs.append(pack)
    for draft, _ in drafts:
        draft.unlink()
    workspace.clear()


def _rate_counts(workspace: Workspace, runs: Sequence[Run]) -> dict[str, int]:
    counts = {run.run_id: run.rates for run in runs if run.rates is not None}
    # Release 0.1.0 did not record the number in the catalog.
    if unrecorded := [run for run in runs if run.rates is None]:
        workspace.read(unrecorded)
        rows = workspace.records("SELECT run_id, payer_rate_count FROM hospital_file")
        counts |= {row["run_id"]: row["payer_rate_count"] for row in rows}
    return counts


def _batches(rates: dict[str, int]) -> Iterator[dict[str, int]]:
    """Groups of runs that each fill a pack."""
    batch: dict[str, int] = {}
    for run_id, count in rates.items():
        if batch and (sum(batch.values()) + count > PACK_RATES or len(batch) == PACK_RUNS):
            yield batch
            batch = {}
        batch[run_id] = count
    if batch:
        yield batch
