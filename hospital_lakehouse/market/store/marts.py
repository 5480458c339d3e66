"""The marts: the market's views, stored as catalogued tables for outside engines."""

from collections import Counter
from pathlib import Path

import msgspec

from catalog_layout.commits.journal import finish
from catalog_layout.engine import parquet_sql
from catalog_layout.lake import Lake
from catalog_layout.writes import Files, commit_files, erase_replaced, latest_commit
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.services.basket import common_basket
from hospital_lakehouse.market.store.packs import OnProgress, forget_runs_but
from hospital_lakehouse.market.store.prices import StoredPrices, current_inputs, stored_prices
from hospital_lakehouse.market.tables.declarations import MAIN_MART, fingerprint, marts, tables
from hospital_lakehouse.market.tables.funnel import FUNNEL_TOTALS, Step, funnel
from hospital_lakehouse.market.tables.workspace import Workspace, open_workspace
from hospital_lakehouse.runs.catalog import registered_runs

ROW_GROUP_ROWS = 65_536


class Market(msgspec.Struct, frozen=True):
    inputs: str
    """A digest of all that the marts were made from."""
    publishers: int
    rows: dict[str, int]
    funnel: list[Step]


def refresh(
    lake: Lake, rules: PlanRules, progress: OnProgress = lambda *_: None
) -> tuple[Market, bool]:
    """Bring the marts up to date, in one step for their readers. Says whether it rebuilt them."""
    with lake.lock(str(tables()[MAIN_MART].mart)):
        finish(lake, tables()[MAIN_MART].mart.location)
        if market := built_market(lake, rules):
            return market, False
        with open_workspace(lake) as workspace:
            stored = stored_prices(workspace, rules, progress)
            market, parts = _build(workspace, stored, progress)
            # The last table names the commit.
            names = sorted(parts, key=lambda name: name == MAIN_MART)
            files = [Files(tables()[name].mart, (), parts[name]) for name in names]
            commit_files(lake, files, {"market": market})
    return market, True


def forget_removed(lake: Lake, rules: PlanRules) -> None:
    """Take the runs that were removed out of the stored prices, and out of any marts."""
    forget_runs_but(lake, {run.run_id for run in registered_runs(lake.catalog)})
    if latest_commit(lake, tables()[MAIN_MART].mart):
        refresh(lake, rules)
        erase_replaced(lake, tables()[MAIN_MART].mart)


def built_market(lake: Lake, rules: PlanRules) -> Market | None:
    """What the marts hold, unless they are missing or behind."""
    commit = latest_commit(lake, tables()[MAIN_MART].mart)
    recorded = commit.body.get("market") if commit else None
    if not commit or not recorded or recorded["inputs"] != _inputs(current_inputs(lake, rules)):
        return None
    is_whole = all(map(lake.storage.size, commit.file_keys))
    return msgspec.convert(recorded, Market) if is_whole else None


def _inputs(of_prices: str) -> str:
    declared = (text for table in marts() for text in (table.header_text, table.query))
    return fingerprint(of_prices, "FROM funnel_count", common_basket().sql, *declared)


def _build(
    workspace: Workspace, stored: StoredPrices, progress: OnProgress
) -> tuple[Market, dict[str, list[Path]]]:
    parts: dict[str, list[Path]] = {table.name: [] for table in marts()}
    rows: Counter[str] = Counter()
    totals: Counter[str] = Counter()

    def save(name: str) -> None:
        path = workspace.scratch / name / f"part-{len(parts[name])}.parquet"
        path.parent.mkdir(exist_ok=True)
        rows[name] += workspace.save(tables()[name], path, ROW_GROUP_ROWS)
        parts[name].append(path)

    # Those with a row for each code are built a range of codes at a time, and the others at once.
    by_code = [table.name for table in marts() if "code_key" in table.header["columns"]]
    basket = common_basket()
    workspace.use(stored.sources(workspace.paths, basket.codes) | {"basket": basket.sql})
    workspace.keep("current_file")
    workspace.keep(MAIN_MART)
    basket.keep_payer_pairs(workspace)
    for name in sorted(parts.keys() - by_code):
        save(name)
    ranges = stored.code_ranges(workspace)
    for done, codes in enumerate(ranges):
        progress(done, len(ranges))
        workspace.forget(MAIN_MART)
        workspace.use(stored.of_codes(workspace.paths, codes))
        save(MAIN_MART)
        workspace.use({MAIN_MART: f"FROM {parquet_sql(parts[MAIN_MART][-1:])}"})
        for name in sorted(set(by_code) - {MAIN_MART}):
            save(name)
        totals.update(*workspace.records(f"SELECT {FUNNEL_TOTALS} FROM funnel_count"))

    counts = ("rates", "coded_rates", "keyed_rates")
    files = workspace.records(f"SELECT {', '.join(counts)} FROM current_file")
    rates, coded, keyed = (sum(file[name] for file in files) for name in counts)
    changes = {"local_codes_only": coded - rates, "further_codes": keyed - coded}
    steps = funnel(rates, changes, totals)
    return Market(_inputs(stored.inputs), len(files), dict(rows), steps), parts
