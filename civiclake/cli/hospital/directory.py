"""`civiclake hospital directory` and `find`: which hospitals there are, and where."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict, replace

from civiclake.cli.hospital import reference
from civiclake.cli.hospital.sources import Encoding, record_publishers
from civiclake.cli.output import (
    JsonOption,
    OutputOption,
    not_nan,
    print_json,
    print_note,
    print_records,
    print_text,
    progress,
)
from civiclake.errors import CiviclakeError
from civiclake.home import Home

if TYPE_CHECKING:
    from hospital_lakehouse.market.directory.nearby import Listed

app = typer.Typer(help="Add CMS's lists of hospitals, to know which hospital each file is.")


@app.command()
def add(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="Files, folders or URLs: Hospital General Information, Hospital Enrollments with "
            "its additional NPIs and addresses, or a table of ccn and site.",
        ),
    ],
    year: reference.Year = None,
    part: reference.Part = None,
    encoding: Encoding = None,
    as_json: JsonOption = False,
) -> None:
    """Add lists of hospitals, or replace them. The newest year of each is the one in use."""
    from hospital_lakehouse.market.directory.kinds import DIRECTORY
    from hospital_lakehouse.market.reference.adding import Stated, add_reference

    with Home.from_environment().lake() as lake:
        added = add_reference(lake, DIRECTORY, sources, Stated(year, part=part, encoding=encoding))
    reference.print_added(added, as_json)
    if as_json:
        print_json([{"status": status, **reference.describe(e)} for status, e in added.editions])


@app.command("list")
def list_tables(missing: reference.OnlyMissing = False, as_json: JsonOption = False) -> None:
    """List the tables that have been added, and those that are missing or out of date."""
    from hospital_lakehouse.market.directory.kinds import DIRECTORY
    from hospital_lakehouse.market.reference.editions import editions

    with Home.from_environment().lake() as lake:
        loaded = editions(lake, DIRECTORY)
    shown = ["name", "year", "state", "rows", "source"]
    reference.print_editions(DIRECTORY, loaded, reference.describe, shown, as_json, missing)


@app.command()
def remove(
    name: Annotated[str, typer.Argument(help="Its name in `directory list`, such as sites.")],
    year: reference.OnlyYear = None,
    apply: reference.Apply = False,
    as_json: JsonOption = False,
) -> None:
    """Remove a table of the directory. A dry run, unless --apply."""
    from hospital_lakehouse.market.directory.kinds import DIRECTORY

    reference.remove_and_print(DIRECTORY, "name", name, year, apply, as_json)


def find(
    words: Annotated[
        list[str] | None, typer.Argument(help="Words of the hospital's name or city, or its CCN.")
    ] = None,
    near: Annotated[
        str | None, typer.Option(metavar="ZIP", help="Only those with a campus near this ZIP code.")
    ] = None,
    miles: Annotated[
        float | None,
        typer.Option(min=0, callback=not_nan, help="How near, in a straight line (25)."),
    ] = None,
    state: Annotated[
        list[str] | None, typer.Option(help="Only those in this state, such as FL. Repeatable.")
    ] = None,
    add_missing: Annotated[
        bool, typer.Option("--add", help="Look on the missing ones' websites, and record them.")
    ] = False,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the directory's hospitals, and whether each is loaded, recorded or missing."""
    from hospital_lakehouse.market.directory.nearby import Area, Coverage

    if miles is not None and near is None:
        raise CiviclakeError("--miles needs --near, with the ZIP code to measure from.")
    if not (words or near or state):
        raise CiviclakeError("say which hospitals: give words, --near ZIP or --state.")
    area = Area.around(near, miles) if near else None
    home = Home.from_environment()
    with home.lake() as lake:
        coverage = Coverage(lake, home.settings.hospitals)
    if not coverage.directory.hospitals:
        raise CiviclakeError("no directory is loaded. See `civiclake hospital directory list`.")
    found = coverage.find(" ".join(words or ()), state or (), area)
    if add_missing:
        found = _record_missing(home, found, list(filter(coverage.lacks_own_file, found)))
    shown = ["ccn", "name", "city", "state", *(["miles"] if area else [])]
    shown += ["hospital_type", "stars", "status", "publisher_id"]
    print_records(list(map(asdict, found)), shown, as_json, "No hospital was found.", output)
    if found and not (as_json or output):
        _print_summary(found, add_missing)


def _record_missing(home: Home, found: "list[Listed]", missing: "list[Listed]") -> "list[Listed]":
    from hospital_lakehouse.sources.fetching import ON_REQUEST
    from hospital_lakehouse.sources.site_search import search_sites
    from source_files.download.downloader import Downloader

    with Downloader(ON_REQUEST) as downloader, progress("Reading websites") as report:
        publishers, notes = search_sites(downloader, missing, home.settings.hospitals, report)
    if publishers:
        record_publishers(home, publishers)
    ids = {publisher.listed_ccn: key for key, publisher in publishers.items()}

    def updated(hospital: "Listed") -> "Listed":
        if hospital.ccn in ids:
            return replace(hospital, status="recorded", publisher_id=ids[hospital.ccn], note=None)
        if hospital.status == "missing":
            return replace(hospital, note=hospital.note or notes.get(hospital.ccn))
        return hospital

    return list(map(updated, found))


def _print_summary(found: "list[Listed]", has_added: bool) -> None:
    for each in found:
        if each.note:
            print_note(f"{each.name} ({each.ccn}): {each.note}")
    counts = Counter(each.status for each in found)
    print_text(", ".join(f"{counts[status]:,} {status}" for status in sorted(counts)) + ".")
    with_site = sum(each.status == "missing" and bool(each.site) for each in found)
    if with_site and not has_added:
        print_text(f"--add looks for the price files of the {with_site:,} whose website is known.")
    if counts["recorded"]:
        print_text("`civiclake hospital fetch` loads those that are recorded.")
