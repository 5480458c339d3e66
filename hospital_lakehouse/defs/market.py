"""The market's gold assets: summaries that follow the loads, larger marts on request, a report."""

from collections.abc import Callable, Iterator, Sequence

import dagster as dg
import msgspec

from catalog_layout.defs.automation import When, follows_its_inputs
from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.metadata import Metadata, listing, picture, table_metadata
from catalog_layout.defs.replay import Resources, StoredState, Subject
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.lake import Lake
from catalog_layout.storage.local import write_atomically
from hospital_lakehouse.defs.keys import MARTS, REGISTRATION, model_key
from hospital_lakehouse.defs.reference import DIRECTORY, MEDICARE
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.market.answers.scope import Scope, open_market
from hospital_lakehouse.market.answers.study import study_of
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.store.marts import (
    EVERY_CODE,
    SUMMARIES,
    Built,
    current_inputs,
    last_built,
    mart_rows,
    refresh,
)
from hospital_lakehouse.market.store.versions import digest
from hospital_lakehouse.market.tables.declarations import names_read, tables
from hospital_lakehouse.runs.catalog import registered_runs

MIN_CLASSIFIED = 0.9
ROWS_SHOWN = 20
MOST_IN_REPORT = 300

_HOSPITAL = "display_name, city, state"
_EMPLOYER = "plan_class = 'commercial'"
# What each asset's page shows first.
_FIRST_ROWS = {
    "price_index": f"SELECT {_HOSPITAL}, paid_rank, paid_percent_of_medicare, contract_rank, "
    f"percent_of_medicare, price_index, no_index_reason FROM mart WHERE {_EMPLOYER} "
    "ORDER BY paid_rank, contract_rank, publisher_id",
    "price_level": f"SELECT {_HOSPITAL}, basis, service_line, percent_of_medicare, "
    "percent_of_own_medicare, price_index, claims, services, missing_lines FROM mart "
    f"WHERE {_EMPLOYER} AND no_figure_reason IS NULL ORDER BY service_line <> 'overall', "
    "service_line, basis DESC, price_index, percent_of_medicare",
    "payer_comparison": "SELECT payer, other_payer, percent_of_other, basis, hospitals FROM mart "
    f"WHERE {_EMPLOYER} AND publisher_id IS NULL AND payer < other_payer "
    "ORDER BY hospitals DESC, services DESC, payer, other_payer",
    "file_score": f"SELECT {_HOSPITAL}, effective_date, rules_broken, is_usable, "
    "round(100 * usable_share) AS usable_percent FROM mart ORDER BY usable_share, publisher_id",
    "price_comparison": f"SELECT code_key, setting, {_HOSPITAL}, round(median) AS price, "
    f"round(market_median) AS market_median, percent_of_medicare FROM mart WHERE {_EMPLOYER} "
    "AND price_type = 'negotiated' AND no_vote_reason IS NULL "
    "ORDER BY market_hospitals DESC, code_key, setting, median",
    "cash_comparison": f"SELECT code_key, description, {_HOSPITAL}, "
    "round(cash_price) AS cash_price, round(commercial_price) AS employer_price FROM mart "
    "ORDER BY NOT code_key ^@ 'CPT:', cash_price - commercial_price",
}


def mart_key(name: str) -> dg.AssetKey:
    return model_key(tables()[name].table.folder)


RANKING, MARKET, REPORT = mart_key(SUMMARIES[-1]), mart_key(EVERY_CODE[-1]), model_key("report")


def market_assets(settings_digest: str) -> list[dg.AssetsDefinition]:
    """The digest is part of their code version, so that new settings refresh them."""
    return [
        _marts("market", SUMMARIES, settings_digest),
        _marts("market_of_every_code", EVERY_CODE, settings_digest),
        report,
    ]


def _marts(op_name: str, names: Sequence[str], settings_digest: str) -> dg.AssetsDefinition:
    read = sorted(frozenset().union(*map(names_read, names)) & tables().keys())
    code_version = digest([tables()[name].sql for name in read], settings_digest)[:12]
    specs = [_spec(name, names, code_version) for name in names]

    @dg.multi_asset(name=op_name, specs=specs, can_subset=True)
    def marts(
        context: dg.AssetExecutionContext, lake: LakeResource, hospitals: HospitalResource
    ) -> Iterator[dg.MaterializeResult[None]]:
        """Store the prices of new files, and write the marts again if anything has changed."""
        with lake.open() as opened:
            built, _ = refresh(opened, hospitals.market_settings(), names)
            for result in _results(opened, built, names):
                if result.asset_key in context.selected_asset_keys:
                    yield result

    return marts


def _spec(name: str, group: Sequence[str], code_version: str) -> dg.AssetSpec:
    # A group is built together, and the full condition is too slow to evaluate for each of them.
    if name == group[-1]:
        inputs, condition = [REGISTRATION, MEDICARE, DIRECTORY], follows_its_inputs()
    else:
        inputs, condition = [mart_key(group[-1])], When.any_deps_match(When.will_be_requested())
    table, is_on_request = tables()[name].table, group == EVERY_CODE
    return dg.AssetSpec(
        mart_key(name),
        deps=inputs,
        group_name=MARTS,
        description=table.description + (" It is built on request." if is_on_request else ""),
        tags=WRITES_TO_LAKE,
        kinds={"gold", "duckdb", "parquet"},
        code_version=code_version,
        automation_condition=None if is_on_request else condition,
        metadata=table_metadata(table),
    )


def _results(lake: Lake, built: Built, names: Sequence[str]) -> list[dg.MaterializeResult[None]]:
    """The last of a group comes first, since the others depend on it."""
    from hospital_lakehouse.market.pages.charts import funnel_bars

    results: list[dg.MaterializeResult[None]] = []
    for name in reversed(names):
        first_rows = mart_rows(lake, name, f"{_FIRST_ROWS[name]} LIMIT {ROWS_SHOWN}")
        metadata: Metadata = {
            **listing("first rows", first_rows, f'civiclake sql "FROM hospital.{name}"'),
            "dagster/row_count": built.rows[name],
            "publishers": built.publishers,
        }
        if mart_key(name) == MARKET:
            chart = funnel_bars(built.funnel)
            metadata["funnel"] = picture("How many rates each rule left out", chart)
            steps = msgspec.to_builtins(built.funnel)
            metadata |= listing("funnel steps", steps, "civiclake hospital market")
        version = dg.DataVersion(built.inputs)
        results.append(
            dg.MaterializeResult(asset_key=mart_key(name), metadata=metadata, data_version=version)
        )
    return results


class ReportScope(dg.Config):
    """The hospitals that the report is about. By default, all."""

    states: list[str] = []  # noqa: RUF012
    publishers: list[str] = []  # noqa: RUF012
    near: str | None = None
    miles: float | None = None


@dg.asset(
    key=REPORT,
    deps=[RANKING],
    group_name=MARTS,
    kinds={"gold", "html"},
    automation_condition=When.eager(),
)
def report(
    config: ReportScope, lake: LakeResource, hospitals: HospitalResource
) -> dg.MaterializeResult[None]:
    """One page with the ranking, each service's prices and the insurers. Open it from its link."""
    from hospital_lakehouse.market.pages.documents.html import report_page
    from hospital_lakehouse.market.pages.documents.report import report_of

    hospitals.report_file.unlink(missing_ok=True)
    scope, settings = Scope(**config.model_dump()), hospitals.market_settings()
    with lake.open() as opened:
        if not registered_runs(opened.catalog):
            return dg.MaterializeResult(metadata={"report": "No file is loaded."})
        with open_market(opened, settings, scope) as market:
            if (count := len(market.hospitals)) > MOST_IN_REPORT:
                says = (
                    f"{count:,} hospitals are too many for one page. Materialize it with a config "
                    "such as ops: {hospital__report: {config: {states: [OH]}}}"
                )
                return dg.MaterializeResult(metadata={"report": says})
            page = report_page(report_of(study_of(market)))
    hospitals.report_file.parent.mkdir(exist_ok=True)
    write_atomically(hospitals.report_file, page)
    link = dg.MetadataValue.md("[Open the report](report.html)")
    return dg.MaterializeResult(metadata={"report": link, "hospitals": count})


def market_is_current(lake: Lake, settings: MarketSettings) -> Verdict:
    """The mart, if it has been built, is of the current files, reference tables and settings."""
    if (built := last_built(lake, EVERY_CODE)) is None:
        has_files = bool(lake.catalog.count(tables()[EVERY_CODE[-1]].table))
        return Verdict(not has_files, "Its files are missing." if has_files else "It is not built.")
    if built.inputs != current_inputs(lake, settings, EVERY_CODE):
        return Verdict(
            False, "It is out of date. Materialize it, or run civiclake hospital market."
        )
    return Verdict(True, f"It holds {built.publishers:,} publishers.")


def files_usable(lake: Lake, _: MarketSettings) -> Verdict:
    """No file has so many implausible prices that it is left out."""
    files = mart_rows(
        lake,
        "file_score",
        "SELECT publisher_id, display_name, is_usable, round(implausible_share, 2) AS implausible "
        "FROM mart ORDER BY implausible DESC",
    )
    unusable = [file for file in files if not file.pop("is_usable")]
    return Verdict(
        bool(files) and not unusable,
        f"{len(unusable):,} of {len(files):,} files are unusable.",
        listing("unusable files", unusable, "civiclake hospital scorecard"),
    )


def plans_classified(lake: Lake, _: MarketSettings) -> Verdict:
    """Nine in ten rates have a known plan class."""
    known = "SELECT coalesce(weighted_avg(known_class_share, rates), 0) AS share FROM mart"
    share = mart_rows(lake, "file_score", known)[0]["share"]
    says = f"{share:.1%} of the rates have a class. `civiclake hospital payers` lists the others."
    return Verdict(share >= MIN_CLASSIFIED, says)


def hospitals_ranked(lake: Lake, _: MarketSettings) -> Verdict:
    """Most hospitals have a figure for employer plans: overall, inpatient or outpatient."""
    hospitals = mart_rows(
        lake,
        "price_index",
        "SELECT publisher_id, no_paid_reason, no_index_reason, coalesce(paid_inpatient_percent, "
        "paid_outpatient_percent, inpatient_percent, outpatient_percent, inpatient_index, "
        f"outpatient_index) IS NOT NULL AS has_figure FROM mart WHERE {_EMPLOYER}",
    )
    unranked = [each for each in hospitals if not each.pop("has_figure")]
    return Verdict(
        2 * len(unranked) < len(hospitals),
        f"{len(hospitals) - len(unranked):,} of {len(hospitals):,} hospitals have a figure.",
        listing("hospitals without a figure", unranked, "civiclake hospital rank --format csv"),
    )


Judge = Callable[[Lake, MarketSettings], Verdict]
_JUDGES: list[tuple[str, Judge]] = [
    *((name, market_is_current) for name in EVERY_CODE),
    ("file_score", files_usable),
    ("file_score", plans_classified),
    ("price_index", hospitals_ranked),
]


def _check(mart: str, judge: Judge) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=mart_key(mart), name=judge.__name__, description=judge.__doc__)
    def check(lake: LakeResource, hospitals: HospitalResource) -> dg.AssetCheckResult:
        with lake.open() as opened:
            return judge(opened, hospitals.market_settings()).result(_check_key(mart, judge))

    return check


def _check_key(mart: str, judge: Judge) -> dg.AssetCheckKey:
    return dg.AssetCheckKey(mart_key(mart), judge.__name__)


CHECKS = [_check(mart, judge) for mart, judge in _JUDGES]

_GROUPS = {"summaries": SUMMARIES, "every code": EVERY_CODE}


def _revisions(resources: Resources) -> dict[str, str]:
    """The marts of every code also change state when a load leaves them behind."""
    revisions = {}
    with resources.lake.open() as lake:
        for group, names in _GROUPS.items():
            # Each write has a folder of its own, so a revision never returns to an earlier one.
            for partition in lake.catalog.partitions(tables()[names[-1]].table):
                revisions[group] = partition.location
        if "every code" in revisions:
            verdict = market_is_current(lake, resources.hospitals.market_settings())
            revisions["every code"] += f" {verdict.passed}"
    return revisions


def _state(resources: Resources, group: str) -> StoredState:
    names, settings = _GROUPS[group], resources.hospitals.market_settings()
    with resources.lake.open() as lake:
        built = last_built(lake, names)
        verdicts = {
            _check_key(m, judge): judge(lake, settings) for m, judge in _JUDGES if m in names
        }
        return StoredState(_results(lake, built, names) if built else [], verdicts)


MARKET_STATE = Subject("market", _revisions, _state)

_AUTOMATIC = dg.AssetSelection.assets(*map(mart_key, SUMMARIES), REPORT)

refresh_market = dg.define_asset_job(
    "refresh_hospital_market",
    _AUTOMATIC,
    description="Rank the hospitals by their current prices, if any have changed.",
)

hospital_market = dg.AutomationConditionSensorDefinition(
    "hospital_market",
    target=_AUTOMATIC,
    minimum_interval_seconds=60,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Refreshes the ranking once loads have paused, or hourly if they never do. A "
    "failed refresh is tried again every five minutes.",
)
