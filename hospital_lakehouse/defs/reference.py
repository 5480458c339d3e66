"""Medicare's tables and the directory of hospitals, as bronze assets. A lake may have neither."""

from decimal import Decimal
from typing import NamedTuple

import dagster as dg
from pydantic import Field

from catalog_layout.commits.check import check_table
from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.metadata import listing
from catalog_layout.defs.replay import Resources, StoredState, Subject
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.defs.tables import verdict_on
from catalog_layout.lake import Lake
from hospital_lakehouse.defs.keys import SOURCES, model_key
from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.market.directory import kinds as directory_kinds
from hospital_lakehouse.market.medicare import kinds as medicare_kinds
from hospital_lakehouse.market.reference.editions import editions, missing
from hospital_lakehouse.market.reference.kinds import Family, this_day
from hospital_lakehouse.market.reference.tables import name_of, version_of, year_of

MEDICARE, DIRECTORY = model_key("medicare_rate"), model_key("directory")


class ReferenceConfig(dg.Config):
    source: str = Field("", description="A file, folder or URL to add. Without one, none is added.")
    base_rate: float | None = Field(None, ge=1, le=1e6, description="For Table 5, in dollars.")
    year: int | None = Field(None, ge=1983, le=2099, description="If the file does not say it.")


class ReferenceAsset(NamedTuple):
    key: dg.AssetKey
    family: Family
    description: str
    check_prefix: str

    @property
    def intact(self) -> dg.AssetCheckKey:
        return dg.AssetCheckKey(self.key, f"{self.check_prefix}_intact")

    @property
    def recent(self) -> dg.AssetCheckKey:
        return dg.AssetCheckKey(self.key, f"{self.check_prefix}_recent")

    def definition(self) -> dg.AssetsDefinition:
        @dg.asset(
            key=self.key,
            description=self.description,
            group_name=SOURCES,
            kinds={"bronze", "parquet"},
            tags=WRITES_TO_LAKE,
            metadata={"dagster/table_name": str(self.family.tables[0])},
        )
        def reference(config: ReferenceConfig, lake: LakeResource) -> dg.MaterializeResult:
            from hospital_lakehouse.market.reference.adding import Stated, add_reference

            base_rate = Decimal(str(config.base_rate)) if config.base_rate else None
            stated = Stated(config.year, base_rate=base_rate)
            with lake.open() as opened:
                try:
                    if config.source:
                        added = add_reference(opened, self.family, [config.source], stated)
                        for warning in added.warnings:
                            dg.get_dagster_logger().warning(warning)
                except (*REFUSALS, OSError) as error:
                    raise dg.Failure(str(error), allow_retries=False) from error
                return self.materialization(opened)

        return reference

    def checks(self) -> dg.AssetChecksDefinition:
        descriptions = {
            self.intact: "Every table that was added is registered, and has its file.",
            self.recent: "No table in use is out of date.",
        }
        specs = [
            dg.AssetCheckSpec(key.name, asset=self.key, description=description)
            for key, description in descriptions.items()
        ]

        @dg.multi_asset_check(name=f"{self.check_prefix}_checks", specs=specs, can_subset=True)
        def run_checks(context: dg.AssetCheckExecutionContext, lake: LakeResource):  # type: ignore[no-untyped-def]
            with lake.open() as opened:
                verdicts = self.verdicts(opened)
            yield from (verdicts[key].result(key) for key in context.selected_asset_check_keys)

        return run_checks

    def materialization(self, lake: Lake) -> dg.MaterializeResult:
        loaded, command = (
            editions(lake, self.family),
            f"civiclake hospital {self.family.command} list",
        )
        records = [edition._asdict() | {"kind": edition.kind.title} for edition in loaded]
        absent = [kind.title for kind in missing(self.family, loaded) if kind.page]
        return dg.MaterializeResult(
            asset_key=self.key,
            data_version=dg.DataVersion(version_of(self.family.in_use(lake))),
            metadata={
                "dagster/row_count": sum(edition.rows for edition in loaded),
                "missing": ", ".join(absent) or "Nothing",
                **listing("tables", records, command),
            },
        )

    def verdicts(self, lake: Lake) -> dict[dg.AssetCheckKey, Verdict]:
        """They open no file, so that a lost one fails a check and not the run."""
        problems = [each for table in self.family.tables for each in check_table(lake, table)]
        in_use = {f"{name_of(p)} {year_of(p)}": p for p in self.family.in_use(lake)}
        old = [
            label
            for label, p in in_use.items()
            if self.family.kind_of(p.table, name_of(p)).is_out_of_date(year_of(p))
        ]
        says = f"In use: {', '.join(in_use)}." if in_use else "Nothing has been added."
        if old:
            says += f" Out of date: {', '.join(old)}. Add a newer one with the run config `source`."
        return {self.intact: verdict_on(problems), self.recent: Verdict(not old, says)}


ASSETS = {
    "medicare": ReferenceAsset(
        MEDICARE,
        medicare_kinds.MEDICARE,
        "One row per code and setting: what Medicare pays. With it are each hospital's factors.",
        "benchmarks",
    ),
    "directory": ReferenceAsset(
        DIRECTORY,
        directory_kinds.DIRECTORY,
        "One row per hospital in CMS's lists, with its addresses, NPIs and website.",
        "directory",
    ),
}


def _revisions(resources: Resources) -> dict[str, str]:
    """Of the families that have tables. The month is there because tables go out of date.

    Each write has a new location, so adding an earlier file again does not repeat a revision.
    """
    with resources.lake.open() as lake:
        in_use = {name: asset.family.in_use(lake) for name, asset in ASSETS.items()}
    return {
        name: f"{[each.location for each in used]} {this_day():%Y-%m}"
        for name, used in in_use.items()
        if used
    }


def _state(resources: Resources, name: str) -> StoredState:
    with resources.lake.open() as lake:
        asset = ASSETS[name]
        return StoredState([asset.materialization(lake)], asset.verdicts(lake))


REFERENCE_STATE = Subject(name="reference", revisions=_revisions, state=_state)
