"""The market mart: `price_comparison` for every code, as a catalogued table."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from catalog_layout.commits.markers import History
from catalog_layout.engine import literal, parquet_sql
from catalog_layout.errors import PartitionConflictError
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition
from hospital_lakehouse.market.funnel import TOTAL_FATES, Step, funnel
from hospital_lakehouse.market.index import Pack, Progress, choose_files, indexed, prices_sql
from hospital_lakehouse.market.steps import fingerprint
from hospital_lakehouse.market.table import MART
from hospital_lakehouse.market.workspace import Workspace, open_workspace
from hospital_lakehouse.runs.catalog import Run, current, registered_runs

# Codes are worked through in ranges of about this many prices, so memory does not grow with them.
RANGE_ROWS = 1_000_000
ROW_GROUP_ROWS = 65_536


@dataclass(frozen=True)
class Market:
    inputs: str
    """A digest of the runs and the SQL that it was made from."""
    publishers: int
    rows: int
    funnel: list[Step]


def refresh(lake: Lake, progress: Progress = lambda *_: None) -> tuple[Market, bool]:
    """Bring the mart up to date, in one step for its readers. Says whether that took a rebuild."""
    with lake.lock(str(MART)):
        history = History(lake, MART, ())
        runs = list(current(registered_runs(lake.catalog)).values())
        market = _up_to_date(lake, history.settle(redeclare=True), runs)
        is_rebuilt = market is None
        if market is None:
            with open_workspace(lake) as workspace:
                market, parts = _build(workspace, runs, progress)
                _commit(lake, history, market, parts)
        history.sweep()
    return market, is_rebuilt


def is_stale(lake: Lake) -> bool:
    runs = current(registered_runs(lake.catalog)).values()
    registered = next(iter(lake.catalog.get(MART, [()])), None)
    return bool(runs or registered) and not _up_to_date(lake, registered, runs)


def _up_to_date(lake: Lake, partition: Partition | None, runs: Collection[Run]) -> Market | None:
    if partition is None or not all(map(lake.storage.size, partition.file_keys)):
        return None
    market = msgspec.json.decode(partition.parameters["market"], type=Market)
    return market if market.inputs == _inputs(runs) else None


def _inputs(runs: Collection[Run]) -> str:
    parts = [fingerprint("rate_fate", "indexed_file"), *sorted(run.run_id for run in runs)]
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def _build(
    workspace: Workspace, runs: Sequence[Run], progress: Progress
) -> tuple[Market, list[Path]]:
    listing = indexed(workspace.lake, runs, runs, progress)
    files = listing.files_of(runs)
    packs = listing.packs_with(files)
    choose_files(workspace, files)
    ranges = list(_code_ranges(workspace, packs)) if packs else []
    parts: list[Path] = []
    fates: Counter[str] = Counter()
    rows = keyed_rates = 0
    for condition in ranges:
        progress(len(parts), len(ranges))
        parts.append(workspace.scratch / f"part-{len(parts)}.parquet")
        workspace.given = {"stated_price": prices_sql(workspace, packs, condition)}
        [counted] = workspace.records("SELECT count(payer_name) AS rates FROM stated_price")
        keyed_rates += counted["rates"]
        workspace.keep("hospital_price")
        rows += workspace.save("FROM price_comparison", parts[-1], ROW_GROUP_ROWS)
        workspace.given["price_comparison"] = f"FROM {parquet_sql(parts[-1:])}"
        fates.update(*workspace.records(f"SELECT {TOTAL_FATES} FROM rate_fate"))
    rates, coded = sum(file.rates for file in files), sum(file.coded_rates for file in files)
    changes = {"local_codes_only": coded - rates, "further_codes": keyed_rates - coded}
    return Market(_inputs(runs), len(runs), rows, funnel(rates, changes, fates)), parts


def _code_ranges(workspace: Workspace, packs: Sequence[Pack]) -> Iterator[str]:
    """Conditions that divide the codes among them."""
    row_groups = workspace.records(
        "SELECT stats_min_value AS first_key, row_group_num_rows AS rows "
        f"FROM parquet_metadata({workspace.paths(pack.key for pack in packs)}) "
        "WHERE path_in_schema = 'code_key' AND first_key IS NOT NULL ORDER BY first_key"
    )
    start, rows = "", 0
    for group in row_groups:
        if rows >= RANGE_ROWS and group["first_key"] != start:
            yield f"code_key >= {literal(start)} AND code_key < {literal(group['first_key'])}"
            start, rows = group["first_key"], 0
        rows += group["rows"]
    yield f"code_key >= {literal(start)}"


def _commit(lake: Lake, history: History, market: Market, parts: Sequence[Path]) -> None:
    names = tuple(part.name for part in parts)
    record = {"market": msgspec.json.encode(market).decode()}
    partition = Partition(MART, (), history.next_location(), names, record)
    lake.storage.publish(zip(parts, partition.file_keys, strict=True))
    if not history.commit(partition):
        raise PartitionConflictError(f"Another machine rebuilt {MART} meanwhile. Try again.")
    history.settle(redeclare=True)
