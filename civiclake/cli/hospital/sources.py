"""`civiclake hospital add`, `discover`, `fetch` and `list`: where the files come from."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from msgspec.structs import asdict, replace

from catalog_layout.lake import Lake
from civiclake.cli.output import (
    JsonOption,
    not_nan,
    print_note,
    print_records,
    print_text,
    progress,
)
from civiclake.errors import CiviclakeError
from civiclake.home import Home
from hospital_lakehouse.intake.publishers import Publisher, checked_publisher
from hospital_lakehouse.intake.record import require_distinct_ids, similar_ids
from hospital_lakehouse.sources.links import FetchResult, links_of
from source_files.download.credentials import without_credentials

Publishers = Annotated[
    list[str] | None, typer.Argument(metavar="[PUBLISHER]...", help="By default, all of them.")
]
MaxRejected = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=1,
        callback=not_nan,
        help="The share of rates, or of groups, that may be set aside (0.01).",
    ),
]
Encoding = Annotated[str | None, typer.Option(help="By default it is detected.")]


def add(
    publisher: Annotated[
        str, typer.Argument(metavar="ID|LIST.csv", help="An id, or a CSV with columns id and url.")
    ],
    url: Annotated[str | None, typer.Argument(help="Where its price file is published.")] = None,
    name: Annotated[str | None, typer.Option(help="What answers call the hospital.")] = None,
    ccn: Annotated[
        list[str] | None,
        typer.Option(help="Its CMS Certification Number, whatever its file says. Repeatable."),
    ] = None,
    encoding: Encoding = None,
    max_rejected: MaxRejected = None,
    ignore_robots: Annotated[
        bool | None,
        typer.Option("--ignore-robots/--honour-robots", help="Fetch it whatever robots.txt says."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Record a publisher in civiclake.toml, or change one, or import a CSV of publishers."""
    from hospital_lakehouse.sources.publisher_list import read_publishers, stated_ccns

    try:
        stated = Publisher(
            name=name,
            ccn=stated_ccns(",".join(ccn)) if ccn else None,
            url=url,
            encoding=encoding,
            max_rejected=max_rejected,
            ignore_robots=ignore_robots,
        )
    except ValueError as error:
        raise CiviclakeError(f"{error}.") from None
    if "://" in publisher:
        raise CiviclakeError("give an id before the URL: civiclake hospital add ID URL")
    if url is None and (Path(publisher).is_file() or publisher.lower().endswith(".csv")):
        listed, passed_over = read_publishers(Path(publisher))
        for line in passed_over:
            print_note(f"warning: {publisher}, line {line}: the row has no URL, and was left out.")
        publishers = {key: stated.updated(row) for key, row in listed.items()}
    elif stated == Publisher():
        raise CiviclakeError(f"{publisher} is no file. To add a publisher, give its URL too.")
    else:
        publishers = {checked_publisher(publisher): stated}
    home = Home.from_environment()
    records = record_publishers(home, publishers)
    _warn_of_unknown_ccns(home, publishers)
    print_records(records, ["publisher_id", "status", "url"], as_json, "")
    if not as_json and any(each.url for each in publishers.values()):
        print_text("`civiclake hospital fetch` loads new files now, and `civiclake up` daily.")


def discover(
    site: Annotated[str, typer.Argument(help="A hospital's web site, such as example.org.")],
    add_all: Annotated[
        bool, typer.Option("--add", help="Record one publisher for each file.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Record this location. Repeatable.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the locations in a site's cms-hpt.txt, and record them as publishers if asked."""
    from hospital_lakehouse.sources import discovery
    from hospital_lakehouse.sources.fetching import ON_REQUEST
    from source_files.download.downloader import Downloader

    home, url = Home.from_environment(), discovery.index_url(site)
    with Downloader(ON_REQUEST) as downloader:
        locations = discovery.read_index(downloader, url)
    suggested = discovery.suggest(locations, url, home.settings.hospitals)
    chosen = discovery.chosen(suggested, url, only) if add_all or only else {}
    recorded = record_publishers(home, chosen) if chosen else []
    statuses = {record["publisher_id"]: record["status"] for record in recorded}
    records = [
        _shown(asdict(each)) | {"status": statuses.get(each.publisher_id), "note": each.note}
        for each in suggested
    ]
    shown = ["publisher_id", *(["status"] if chosen else []), "name", "note", "url"]
    print_records(records, shown, as_json, "")
    if not as_json and not chosen:
        print_text("To record one publisher for each file, add --add. To choose, add --only ID.")


def fetch(publishers: Publishers = None, as_json: JsonOption = False) -> None:
    """Ask each publisher's URL whether it has changed, and load the files that are new."""
    from hospital_lakehouse.sources.polling import poll

    home = Home.from_environment()
    links = links_of(home.settings.hospitals, publishers)
    results = []
    with home.lake() as lake, progress("Fetching") as report:
        for result in poll(lake, links, home.settings.load_options):
            results.append(result)
            report(len(results), len(links))
        results = _with_identity_warnings(lake, home.settings.hospitals, results)
    results.sort(key=lambda result: result.publisher_id)
    if_none = "No publisher has a URL yet. See `civiclake hospital add` and `discover`."
    print_records(list(map(asdict, results)), ["publisher_id", "status"], as_json, if_none)
    if len(results) > 1 and not as_json:
        counts = Counter(result.status for result in results)
        print_text(", ".join(f"{count:,} {status}" for status, count in counts.most_common()))
    for result in results:
        if result.warning:
            print_note(f"warning: {result.publisher_id}: {result.warning}")
    fail_on({result.publisher_id: result.problem for result in results if result.problem})


def list_publishers(as_json: JsonOption = False) -> None:
    """List the publishers, each with its current file, and the checks that it fails."""
    from hospital_lakehouse.status import overview

    home = Home.from_environment()
    with home.lake() as lake:
        rows = overview(lake, home.settings.hospitals)
    shown = ["publisher_id", "period", "url", "failing_checks", "problem"]
    records = list(map(msgspec.structs.asdict, rows))
    for each in [] if as_json else records:
        each["failing_checks"] = ", ".join(each["failing_checks"])
        each["problem"] = (each["problem"] or "").replace("\n", " ")
    print_records(records, shown, as_json, "No publishers yet.")


def fail_on(problems: Mapping[str, str]) -> None:
    """End a command that went on past some publishers' failures."""
    for publisher_id, problem in problems.items():
        print_note(f"error: {publisher_id}: {problem}")
    if problems:
        raise typer.Exit(1)


def record_publishers(home: Home, stated: Mapping[str, Publisher]) -> list[dict[str, object]]:
    before = home.settings.hospitals
    if added := [key for key in stated if key not in before]:
        with home.lake() as lake:
            require_distinct_ids(added, before.keys() | similar_ids(lake, added))
    after = {key: before.get(key, Publisher()).updated(each) for key, each in stated.items()}
    home.save_entries("hospitals", after)
    return [
        {
            "publisher_id": key,
            "status": _change(before.get(key), each),
            **_shown(msgspec.to_builtins(each)),
        }
        for key, each in after.items()
    ]


def _warn_of_unknown_ccns(home: Home, publishers: Mapping[str, Publisher]) -> None:
    if stated := [ccn for each in publishers.values() if each.ccn for ccn in each.ccn.split(",")]:
        from hospital_lakehouse.market.directory.hospitals import read_directory

        with home.lake() as lake:
            known = read_directory(lake).hospitals
        if unknown := known and [ccn for ccn in stated if ccn not in known]:
            print_note(f"warning: the directory has no hospital {', '.join(unknown)}.")


def _with_identity_warnings(
    lake: Lake, publishers: Mapping[str, Publisher], results: list[FetchResult]
) -> list[FetchResult]:
    from hospital_lakehouse.market.directory.identity import unconfirmed

    notes = unconfirmed(
        lake, {each.publisher_id: publishers[each.publisher_id] for each in results}
    )
    return [
        replace(each, warning=f"{each.warning} {notes.get(each.publisher_id, '')}".strip())
        for each in results
    ]


def _shown(record: dict[str, object]) -> dict[str, object]:
    links = {key: record[key] for key in ("url", "site") if record.get(key)}
    return record | {key: without_credentials(str(link)) for key, link in links.items()}


def _change(before: Publisher | None, after: Publisher) -> str:
    return "added" if before is None else "unchanged" if before == after else "changed"
