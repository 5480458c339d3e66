"""The price index: `stated_price` of the current runs, sorted by code in small row groups.

It is a cache, kept in the lake but outside the catalog. Runs are immutable, so an entry is either
right or absent, and whoever needs an absent one adds it. Several runs share a file, a pack, so that
a look-up opens few files. The listing says which pack has which run.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date

import msgspec

from catalog_layout.engine import literal
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.market.steps import fingerprint
from hospital_lakehouse.market.workspace import Workspace, open_workspace
from hospital_lakehouse.models.declarations import TRIBUTARY
from hospital_lakehouse.runs.catalog import Run

FOLDER = f"{TRIBUTARY}/price-index"
LISTING = f"{FOLDER}/listing.json"
PACK_RATES = 2_500_000
PACK_RUNS = 500
MAX_SMALL_PACKS = 8
ROW_GROUP_ROWS = 16_384
# A query that read the listing before a pack was retired has this long to finish.
KEEP_RETIRED_SECONDS = 60 * 60

Progress = Callable[[int, int], None]
"""Called with how much is done, and how much there is."""


class IndexedFile(msgspec.Struct, frozen=True):
    run_id: str
    publisher_id: str
    source_file_id: str
    unpacked_sha256: str | None
    hospital_name: str | None
    state: str | None
    effective_date: date
    rates: int
    coded_rates: int
    """Those whose item has a code that is not the hospital's own."""


class Pack(msgspec.Struct, frozen=True):
    key: str
    size_bytes: int
    files: list[IndexedFile]

    @property
    def rates(self) -> int:
        return sum(file.rates for file in self.files)


class Listing(msgspec.Struct):
    fingerprint: str
    packs: list[Pack] = []
    retired: dict[str, float] = {}
    """Packs that are no longer listed, and when they may be deleted."""

    def files_of(self, runs: Iterable[Run]) -> list[IndexedFile]:
        wanted = {run.run_id for run in runs}
        return [file for pack in self.packs for file in pack.files if file.run_id in wanted]

    def packs_with(self, files: Iterable[IndexedFile]) -> list[Pack]:
        wanted = set(files)
        return [pack for pack in self.packs if not wanted.isdisjoint(pack.files)]


def indexed(
    lake: Lake, wanted: Sequence[Run], current: Collection[Run], progress: Progress
) -> Listing:
    """A listing that has the `wanted` runs. Runs that are not `current` are cleared as it goes."""
    listing = _read_listing(lake)
    has_expired = any(until < time.time() for until in listing.retired.values())
    if len(listing.files_of(wanted)) == len(wanted) and not (
        has_expired or _wasteful_packs(listing, current)
    ):
        return listing
    with lake.lock(FOLDER):
        listing = _read_listing(lake)
        _retire(listing, _wasteful_packs(listing, current))
        known = {file.run_id for file in listing.files_of(wanted)}
        missing = [run for run in wanted if run.run_id not in known]
        done = 0
        for batch in _batches(lake, missing):
            progress(done, len(missing))
            _add_pack(lake, listing, batch)
            done += len(batch)
        _sweep(lake, listing)
    return listing


def choose_files(workspace: Workspace, files: Sequence[IndexedFile]) -> None:
    """Make `voter` of these files, without opening their `hospital_file`."""
    fields = dict.fromkeys(IndexedFile.__struct_fields__, "VARCHAR") | {"effective_date": "DATE"}
    rows, shape = (literal(msgspec.json.encode(value).decode()) for value in (files, [fields]))
    workspace.given["hospital_file"] = f"SELECT unnest(from_json({rows}, {shape}), max_depth := 2)"
    workspace.keep("voter")


def prices_sql(workspace: Workspace, packs: Sequence[Pack], condition: str) -> str:
    """The rows of `stated_price` that meet a condition, for the files in `voter`."""
    paths = workspace.paths(pack.key for pack in packs)
    return (
        f"FROM read_parquet({paths}, hive_partitioning := false) "
        f"WHERE {condition} AND run_id IN (SELECT run_id FROM voter)"
    )


def _read_listing(lake: Lake) -> Listing:
    """Whatever is damaged, or was made by other SQL, counts as absent."""
    expected = fingerprint("clustered_price", "indexed_file")
    try:
        listing = msgspec.json.decode(lake.storage.read(LISTING), type=Listing)
    except (MissingFileError, msgspec.DecodeError):
        return Listing(expected)
    if listing.fingerprint != expected:
        return Listing(expected)
    listing.packs = [p for p in listing.packs if lake.storage.size(p.key) == p.size_bytes]
    return listing


def _wasteful_packs(listing: Listing, current: Collection[Run]) -> list[Pack]:
    """Those that are half out of date, and the small ones that single loads leave, once many."""
    live = set(listing.files_of(current))
    small = [p for p in listing.packs if p.rates < PACK_RATES / 2 and len(p.files) < PACK_RUNS / 2]

    def is_outdated(pack: Pack) -> bool:
        dead = [file.rates for file in pack.files if file not in live]
        return bool(dead) and sum(dead) * 2 >= pack.rates

    crowded = small if len(small) > MAX_SMALL_PACKS else []
    return [pack for pack in listing.packs if is_outdated(pack) or pack in crowded]


def _retire(listing: Listing, packs: Collection[Pack]) -> None:
    listing.packs = [pack for pack in listing.packs if pack not in packs]
    listing.retired |= {pack.key: time.time() + KEEP_RETIRED_SECONDS for pack in packs}


def _add_pack(lake: Lake, listing: Listing, runs: Sequence[Run]) -> None:
    with open_workspace(lake) as workspace:
        workspace.read(runs)
        for step in ("item_code", "numbered_charge", "numbered_terms", "sorted_price"):
            workspace.keep(step)
        files = msgspec.convert(workspace.records("FROM indexed_file"), list[IndexedFile])
        draft, key = workspace.scratch / "pack.parquet", f"{FOLDER}/{os.urandom(8).hex()}.parquet"
        # DuckDB must not choose to hold the prices in a hash table, and stream the rest.
        workspace.connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        workspace.save("FROM clustered_price", draft, ROW_GROUP_ROWS)
        lake.storage.publish([(draft, key)])
        listing.packs.append(Pack(key, draft.stat().st_size, files))
    lake.storage.write(LISTING, msgspec.json.encode(listing))


def _sweep(lake: Lake, listing: Listing) -> None:
    """Delete what was retired long enough ago, and what a killed writer left."""
    listing.retired = {key: until for key, until in listing.retired.items() if until > time.time()}
    lake.storage.write(LISTING, msgspec.json.encode(listing))
    kept = {LISTING, *listing.retired, *(pack.key for pack in listing.packs)}
    lake.storage.delete([file.key for file in lake.storage.list(FOLDER) if file.key not in kept])


def _batches(lake: Lake, runs: Sequence[Run]) -> Iterator[list[Run]]:
    """Groups of runs that each fill a pack."""
    with open_workspace(lake) as workspace:
        workspace.read(runs)
        rows = workspace.records("SELECT run_id, payer_rate_count FROM hospital_file")
    rates_of = {row["run_id"]: row["payer_rate_count"] for row in rows}
    batch: list[Run] = []
    rates = 0
    for run in runs:
        if batch and (rates + rates_of[run.run_id] > PACK_RATES or len(batch) == PACK_RUNS):
            yield batch
            batch, rates = [], 0
        batch.append(run)
        rates += rates_of[run.run_id]
    if batch:
        yield batch
