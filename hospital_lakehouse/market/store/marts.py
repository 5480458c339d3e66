"""The marts: the market's views, stored as cataloged tables for outside engines.

The summaries are small, and cheap to refresh. The marts with a row for every code have the market's
figures on each row, so any new file changes all of them. They are built only on request.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from catalog_layout.commits.journal import finish
from catalog_layout.engine import parquet_sql
from catalog_layout.lake import Lake
from catalog_layout.query.scans import scan_sql
from catalog_layout.writes import Files, commit_files, erase_replaced, latest_commit
from hospital_lakehouse.market.answers.funnel import Step, losses, market_funnel
from hospital_lakehouse.market.answers.scope import open_prices
from hospital_lakehouse.market.directory.tables import directory_version
from hospital_lakehouse.market.medicare.rates import current_rates
from hospital_lakehouse.market.services.codes import Codes, Reach, named_codes
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.store.partitions import OnProgress, drop_runs_but
from hospital_lakehouse.market.store.prices import Prices
from hospital_lakehouse.market.store.versions import Versions, digest
from hospital_lakehouse.market.tables.declarations import Inputs, chain, tables
from hospital_lakehouse.market.tables.workspace import ResultRow, Workspace, open_workspace
from hospital_lakehouse.runs.catalog import current, registered_runs

# Each group is committed at once, beside its last mart.
SUMMARIES = ("file_score", "payer_comparison", "price_index", "price_level")
EVERY_CODE = ("cash_comparison", "price_comparison")

ROW_GROUP_ROWS = 65_536
# Codes are worked through in ranges, so that memory does not grow with them.
PRICES_PER_GB = 1_000_000


class Part(NamedTuple):
    """A Parquet file in scratch."""

    mart: str
    path: Path
    rows: int


class Built(msgspec.Struct, frozen=True):
    inputs: str
    """A digest of all that the marts were made from."""
    publishers: int
    rows: dict[str, int]
    funnel: list[Step]
    """Only the marts of every code have one."""


def refresh(
    lake: Lake,
    settings: MarketSettings,
    marts: Sequence[str] = SUMMARIES,
    progress: OnProgress = lambda *_: None,
) -> tuple[Built, bool]:
    """Bring a group of marts up to date, in one step for readers. Says whether it wrote them."""
    last = tables()[marts[-1]].table
    with lake.lock(str(last)):
        finish(lake, last.location)
        # Taken first, so that a file that is loaded meanwhile leaves the marts out of date.
        inputs = current_inputs(lake, settings, marts)
        if (built := last_built(lake, marts)) and built.inputs == inputs:
            return built, False
        with open_prices(lake, settings, progress=progress) as prices:
            lost: Counter[str] = Counter()
            is_whole = marts == EVERY_CODE
            parts = list(_every_code(prices, lost, progress) if is_whole else _summaries(prices))
            rows = {name: sum(part.rows for part in parts if part.mart == name) for name in marts}
            funnel = market_funnel(prices, lost) if is_whole else []
            built = Built(inputs, len(prices.runs), rows, funnel)
            files = [
                Files(tables()[name].table, (), [part.path for part in parts if part.mart == name])
                for name in marts
            ]
            commit_files(lake, files, {"market": built})
    return built, True


def last_built(lake: Lake, marts: Sequence[str]) -> Built | None:
    """What a group of marts holds, whether or not it is current."""
    commit = latest_commit(lake, tables()[marts[-1]].table)
    if commit and all(map(lake.storage.size, commit.file_keys)):
        return msgspec.convert(commit.body["market"], Built)
    return None


def current_inputs(lake: Lake, settings: MarketSettings, marts: Sequence[str]) -> str:
    """What `Built.inputs` is for marts that are current. It reads only the catalog."""
    versions = Versions(settings, current_rates(lake), {})
    run_ids = sorted(run.run_id for run in current(registered_runs(lake.catalog)).values())
    declared = [versions.of_table(tables()[name]) for name in marts]
    return digest(declared, run_ids, directory_version(lake), settings.digest)


def mart_rows(lake: Lake, name: str, query: str) -> list[ResultRow]:
    """Run a query that reads a mart as the table `mart`."""
    table = tables()[name].table
    with lake.reading(), open_workspace(lake) as workspace:
        scan = scan_sql(table, lake.catalog.partitions(table), workspace.paths)
        return workspace.records(query, {"mart": scan})


def forget_removed(lake: Lake, settings: MarketSettings) -> None:
    """Take the runs that were removed out of the stored prices, and out of any marts."""
    drop_runs_but(lake, {run.run_id for run in registered_runs(lake.catalog)})
    for marts in (SUMMARIES, EVERY_CODE):
        last = tables()[marts[-1]].table
        if latest_commit(lake, last):
            refresh(lake, settings, marts)
            erase_replaced(lake, last)


def _summaries(prices: Prices) -> Iterator[Part]:
    workspace = prices.workspace
    inputs = dict(prices.level_inputs(prices.inputs(named_codes("services"))))
    for name in ("current_file", "price_level"):
        inputs[name] = workspace.keep(f"FROM {name}", inputs)
    for name in SUMMARIES:
        yield _save(workspace, name, inputs)


def _every_code(prices: Prices, lost: Counter[str], progress: OnProgress) -> Iterator[Part]:
    """Adds to `lost` what each of the funnel's rules left out."""
    workspace = prices.workspace
    files = workspace.keep("FROM current_file", prices.inputs(named_codes("services")))
    ranges = prices.code_ranges(("common_price", "other_price"), prices.runs, PRICES_PER_GB)
    for done, codes in enumerate(ranges):
        progress(done, len(ranges))
        inputs = {**prices.inputs(Codes(codes, Reach.EVERY)), "current_file": files}
        yield (part := _save(workspace, "price_comparison", inputs))
        written = {"price_comparison": f"FROM {parquet_sql([part.path])}"}
        yield _save(workspace, "cash_comparison", written)
        lost.update(losses(workspace, written))


def _save(workspace: Workspace, name: str, inputs: Inputs) -> Part:
    table = tables()[name]
    return Part(name, *workspace.save(table, chain(table.query, inputs), ROW_GROUP_ROWS))
