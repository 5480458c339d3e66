"""`civiclake hospital benchmark`: the Medicare rates that prices are set against."""

from decimal import Decimal
from typing import Annotated

import typer

from civiclake.cli.hospital.sources import Encoding
from civiclake.cli.output import JsonOption, not_nan, print_json, print_records, print_text
from civiclake.home import Home

app = typer.Typer(help="Add Medicare's rates, to see prices as a percent of them.")


@app.command()
def add(
    source: Annotated[
        str,
        typer.Argument(
            help="The path or URL of OPPS Addendum B, IPPS Table 5, or a table of code and amount."
        ),
    ],
    base_rate: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=1e6,
            callback=not_nan,
            help="For Table 5: the operating and capital rates of Tables 1A and 1D, added up.",
        ),
    ] = None,
    year: Annotated[
        int | None, typer.Option(min=1983, max=2099, help="The year, if the file does not say it.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The schedule's name, to keep several tables of your own.")
    ] = None,
    part: Annotated[
        str | None, typer.Option(help="Read only the sheet or member whose name has this text.")
    ] = None,
    encoding: Encoding = None,
    as_json: JsonOption = False,
) -> None:
    """Add a year's rates, or replace them. The newest year of each schedule is the one in use."""
    from hospital_lakehouse.market.medicare.benchmarks import add_benchmark

    with Home.from_environment().lake() as lake:
        status, added = add_benchmark(
            lake,
            source,
            base_rate=None if base_rate is None else Decimal(str(base_rate)),
            year=year,
            name=name,
            part=part,
            encoding=encoding,
        )
    if as_json:
        print_json({"status": status, **added._asdict()})
        return
    print_text(f"{status}: {added.schedule} {added.year}, {added.rates:,} rates")
    if added.per_unit:
        print_text(f"{added.per_unit:,} of them are for a dose or a unit, and are not compared.")
    if not added.in_use:
        print_text(f"It is not in use, as {added.schedule} has a later year.")


@app.command("list")
def list_benchmarks(as_json: JsonOption = False) -> None:
    """List the benchmarks that have been added."""
    from hospital_lakehouse.market.medicare.benchmarks import benchmarks

    with Home.from_environment().lake() as lake:
        records = [benchmark._asdict() for benchmark in benchmarks(lake)]
    shown = ["schedule", "year", "in_use", "rates", "base_rate", "source"]
    if_none = "No benchmark yet. `civiclake hospital benchmark add SOURCE` adds one."
    print_records(records, shown, as_json, if_none)


@app.command()
def remove(
    schedule: Annotated[str, typer.Argument(help="opps, ipps, or the name of your own table.")],
    year: Annotated[int | None, typer.Option(help="Only this year.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Really remove it.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove a benchmark. A dry run, unless --apply."""
    from catalog_layout.errors import UnknownPartitionError
    from civiclake.catalog_contents import is_unfinished, removing
    from hospital_lakehouse.market.medicare.benchmarks import remove_benchmarks

    home = Home.from_environment()
    command = f"hospital benchmark remove {schedule}" + (f" --year {year}" if year else "")
    with home.lake() as lake:
        try:
            years = remove_benchmarks(lake, schedule, year)
        except UnknownPartitionError:
            if not is_unfinished(lake, command):
                raise
            years = []
        if apply:
            with removing(home, lake, command):
                if years:
                    remove_benchmarks(lake, schedule, year, apply=True)
    status = "removed" if apply else "due"
    records = [{"schedule": schedule, "year": each, "status": status} for each in years]
    print_records(records, ["schedule", "year", "status"], as_json, "Nothing to remove.")
    if not (apply or as_json):
        print_text("This was a dry run. Add --apply to remove them.")
