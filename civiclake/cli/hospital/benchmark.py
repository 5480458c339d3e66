"""`civiclake hospital benchmark`: the Medicare rates that prices are set against."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from catalog_layout.lake import Lake
from civiclake.cli.hospital import reference
from civiclake.cli.hospital.sources import Encoding
from civiclake.cli.output import JsonOption, not_nan, print_json, print_note, print_text
from civiclake.home import Home

app = typer.Typer(help="Add Medicare's rates, to see prices as a percent of them.")


@app.command()
def add(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="Files, folders or URLs: OPPS Addendum B, IPPS Table 5, Tables 1A to 1E, the "
            "Impact File, the lab fee schedule, or a table of code and amount.",
        ),
    ],
    base_rate: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=1e6,
            callback=not_nan,
            help="For Table 5, in place of Tables 1A to 1E: the operating and capital rates' sum.",
        ),
    ] = None,
    year: reference.Year = None,
    name: Annotated[
        str | None, typer.Option(help="The schedule's name, to keep several tables of your own.")
    ] = None,
    part: reference.Part = None,
    encoding: Encoding = None,
    as_json: JsonOption = False,
) -> None:
    """Add Medicare's tables, or replace them. The newest year of each is the one in use."""
    from hospital_lakehouse.market.medicare.kinds import MEDICARE
    from hospital_lakehouse.market.medicare.rates import current_rates
    from hospital_lakehouse.market.medicare.tables import BASE_RATES, INPATIENT
    from hospital_lakehouse.market.reference.adding import Stated, add_reference

    stated = Stated(year, name, part, encoding, Decimal(str(base_rate)) if base_rate else None)
    with Home.from_environment().lake() as lake:
        added = add_reference(lake, MEDICARE, sources, stated)
        describe, years = _describer(lake), current_rates(lake).years
    records = [{"status": status, **describe(edition)} for status, edition in added.editions]
    reference.print_added(added, as_json)
    if as_json:
        is_one_file = len(records) == len(sources) == 1 and not Path(sources[0]).is_dir()
        print_json(records[0] if is_one_file else records)
    elif per_unit := sum(record["per_unit"] for record in records):
        print_text(f"{per_unit:,} rates are for a dose or a unit, and are not compared.")
    has_only_weights = any(r["schedule"] == INPATIENT and not r["base_rate"] for r in records)
    if has_only_weights and BASE_RATES not in years:
        print_note(
            "warning: Table 5 has weights, not dollars, so stays have no Medicare rate yet. "
            "Add IPPS Tables 1A to 1E, or add Table 5 again with --base-rate."
        )


@app.command("list")
def list_benchmarks(missing: reference.OnlyMissing = False, as_json: JsonOption = False) -> None:
    """List the tables that have been added, and those that are missing or out of date."""
    from hospital_lakehouse.market.medicare.kinds import MEDICARE
    from hospital_lakehouse.market.reference.editions import editions

    with Home.from_environment().lake() as lake:
        loaded, describe = editions(lake, MEDICARE), _describer(lake)
    shown = ["schedule", "year", "state", "rows", "source"]
    reference.print_editions(MEDICARE, loaded, describe, shown, as_json, missing)
    # An earlier release kept only each code's amount.
    again = [e.kind.title for e in loaded if e.in_use and e.kind.page and not e.added_at]
    if again and not as_json:
        print_text(f"Add {' and '.join(again)} again, to rank hospitals on every service line.")


@app.command()
def remove(
    schedule: Annotated[str, typer.Argument(help="Its name in `benchmark list`, such as opps.")],
    year: reference.OnlyYear = None,
    apply: reference.Apply = False,
    as_json: JsonOption = False,
) -> None:
    """Remove a benchmark. A dry run, unless --apply."""
    from hospital_lakehouse.market.medicare.kinds import MEDICARE

    reference.remove_and_print(MEDICARE, "schedule", schedule, year, apply, as_json)


def _describer(lake: Lake) -> reference.Describe:
    from hospital_lakehouse.market.medicare.rates import schedule_summaries

    summaries = schedule_summaries(lake)
    not_a_schedule = {"rates": 0, "per_unit": 0, "base_rate": None}
    return lambda edition: {
        "schedule": edition.name,
        **reference.describe(edition),
        **summaries.get((edition.name, edition.year), not_a_schedule),
    }
