"""`civiclake raw harvest` and `civiclake raw portals`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from msgspec.structs import asdict

from civiclake.cli.output import (
    JsonOption,
    print_json,
    print_note,
    print_records,
    print_rows,
    print_text,
    progress,
)
from civiclake.errors import CiviclakeError
from civiclake.home import Home
from openarg_assets.harvest.outcomes import (
    Crawl,
    Harvest,
    Outcome,
    TableOutcome,
    table_outcomes,
    tally,
    worst_first,
)
from openarg_assets.landing.outcomes import UPGRADE_WARNING
from openarg_assets.portals.pasted_links import roots_of, scope_of
from openarg_assets.portals.portal import KNOWN_PORTALS, Portal, PortalKind, find_portal, url_of
from source_files.download.credentials import without_credentials
from source_files.tables.table import DateOrder

MAX_LANDED_SHOWN = 40
MAX_FAILURES_SHOWN = 10  # of each category
EXAMPLES_OF_A_CAUSE = 3


def _repeatable(name: str, meaning: str) -> Any:
    return typer.Option(name, metavar="NAME", help=f"Only {meaning}. May be repeated.")


def harvest(
    name: Annotated[
        str, typer.Argument(metavar="PORTAL", help="An id from `raw portals`, or a URL.")
    ],
    portal_id: Annotated[str | None, typer.Option("--id", help="The id for a new portal.")] = None,
    search: Annotated[str | None, typer.Option(help="Only what mentions all these words.")] = None,
    organizations: Annotated[
        list[str] | None, _repeatable("--organization", "this publisher")
    ] = None,
    datasets: Annotated[list[str] | None, _repeatable("--dataset", "this dataset")] = None,
    formats: Annotated[
        list[str] | None, _repeatable("--format", "files listed in this format")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many resources.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Drop recorded filters.")] = False,
    kind: Annotated[
        PortalKind | None, typer.Option(help="The catalog, if there are several.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="The encoding of text files.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read 01/02/2026.")] = None,
    certificate_authorities: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="Certificates that the portal's TLS chain lacks."
        ),
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Read refused files again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Land a portal's tables in Postgres, and keep them fresh from now on.

    The portal and its options are recorded in civiclake.toml. New filters replace the recorded
    ones. Run it again to resume, or to take in what has changed.
    """
    from openarg_assets.database import connect
    from openarg_assets.harvest.crawl import crawl
    from openarg_assets.harvest.patterns import idle_patterns

    home = Home.from_environment()
    portal_id, portal = find_portal(name, home.settings.portals, portal_id)
    filters = _given(
        search=search, organizations=organizations, datasets=datasets, formats=formats, limit=limit
    )
    if filters or everything:
        portal = portal.without_filters()
    portal = _amended(portal, filters | _given(kind=kind, encoding=encoding, date_order=date_order))
    if certificate_authorities:
        kept = _keep_in_home(home, certificate_authorities, portal_id)
        portal = _amended(portal, {"certificate_authorities": kept})

    wanted = home.harvest(portal_id, portal)
    with progress(f"Reading the catalog of {portal_id}"):
        found = crawl(wanted, retry=retry)
    home.save_entries("portals", {portal_id: portal})
    outcomes = _land(wanted)

    counts = tally(outcomes)
    counts["skipped"] += found.skipped
    if as_json:
        print_json({"portal": portal_id, **asdict(found), **counts, "resources": outcomes})
    else:
        _print_news(portal_id, outcomes)
        _print_summary(wanted, found, counts)
    with connect(wanted.postgres_url) as db:
        for warning in idle_patterns(db, portal_id, wanted.resources, home.settings.portals):
            print_note(f"warning: {warning}")
    if found.problem:
        raise CiviclakeError(f"the catalog broke off: {found.problem}")
    if outcomes and all(outcome.status == "failed" for outcome in outcomes):
        raise CiviclakeError(f"every resource of {portal_id} failed")


def portals(as_json: JsonOption = False) -> None:
    """List the portals in civiclake.toml, then the others that are known by id."""
    recorded = Home.from_environment().settings.portals
    others = {key: Portal() for key in KNOWN_PORTALS if key not in recorded}
    columns = ("id", "recorded", "url", "filters")
    rows = [
        (key, key in recorded, without_credentials(url_of(key, portal)), _filters_text(portal))
        for key, portal in (recorded | others).items()
    ]
    print_records([dict(zip(columns, row, strict=True)) for row in rows], columns, as_json, "")


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value}


def _amended(portal: Portal, changes: dict[str, object]) -> Portal:
    try:
        return msgspec.convert(msgspec.to_builtins(portal) | changes, Portal)
    except msgspec.ValidationError as error:
        raise CiviclakeError(str(error)) from error


def _keep_in_home(home: Home, certificates: Path, portal_id: str) -> str:
    """A copy, so that the home can be moved."""
    kept = Path("certificates", portal_id + certificates.suffix)
    (home.path / kept.parent).mkdir(parents=True, exist_ok=True)
    (home.path / kept).write_bytes(certificates.read_bytes())
    return kept.as_posix()


def _land(harvest: Harvest) -> list[Outcome]:
    from openarg_assets.harvest.batch import land_due
    from openarg_assets.harvest.lanes import HEAVY, LIGHT

    latest: dict[str, Outcome] = {}
    for lane, description in ((LIGHT, "Landing files"), (HEAVY, "Landing large files")):
        with progress(description) as report:
            latest |= {each.identity: each for each in land_due(harvest, lane, progress=report)}
    return worst_first(latest.values())


def _print_news(portal_id: str, outcomes: list[Outcome]) -> None:
    """Everything that is held, a few failures of each kind, and the first tables that landed."""
    news = [outcome for outcome in outcomes if outcome.status not in ("unchanged", "skipped")]
    groups: dict[tuple[str, str | None], list[TableOutcome]] = defaultdict(list)
    for outcome in news:
        groups[outcome.status, outcome.category] += table_outcomes([outcome], with_warnings=False)
    rows, left_out = [], []
    for (status, category), lines in groups.items():
        limit = {"landed": MAX_LANDED_SHOWN, "failed": MAX_FAILURES_SHOWN}.get(status, len(lines))
        rows += [
            (line.outcome, line.title, line.rows, "; ".join(filter(None, (line.view, line.detail))))
            for line in lines[:limit]
        ]
        if len(lines) > limit:
            what = f"resources failed with {category}" if category else "tables landed"
            command = (
                f"resources {portal_id} --status failed"
                if category
                else f"versions {portal_id} --live"
            )
            left_out.append(f"{len(lines):,} {what}. `civiclake raw {command}` lists them.\n")
    if rows:
        print_rows(("outcome", "title", "rows", "view or error"), rows)
        print_text("".join(left_out))
    _print_warnings(portal_id, news)


def _print_warnings(portal_id: str, outcomes: list[Outcome]) -> None:
    """Each cause once, with a few of its tables, and every table that an upgrade has changed."""
    causes: dict[str, dict[str, str]] = defaultdict(dict)
    for table in (table for outcome in outcomes for table in outcome.tables):
        for kind, warning in zip(table.warning_kinds, table.warnings, strict=False):
            causes[kind].setdefault(table.identity, f"  {table.identity}: {warning}")
    if changed := causes.pop(UPGRADE_WARNING, None):
        print_text(
            "\n".join(["This release reads these tables differently:", *changed.values(), ""])
        )
    if causes:
        print_text('Warnings. Options go under [resources."portal::id"] in civiclake.toml.')
    for tables in sorted(causes.values(), key=len, reverse=True):
        examples = [*tables.values()]
        if len(tables) > EXAMPLES_OF_A_CAUSE:
            examples[1:] = [f"    The same cause affects {len(tables):,} tables in all."]
        print_text("\n".join(examples))
    if causes:
        print_text(f"`civiclake raw resources {portal_id}` lists each table's warnings.\n")


def _print_summary(harvest: Harvest, found: Crawl, counts: dict[str, int]) -> None:
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    print_text(f"{harvest.portal_id}: {summary or 'nothing to land'} ({found.listed:,} listed)")
    if scope := scope_of(harvest.url):
        root = without_credentials(roots_of(harvest.url)[0])
        print_note(f"Only {scope}, as the link says. The whole portal is {root}")
    if harvest.portal.filters:
        print_note(f"Filters: {_filters_text(harvest.portal)}. --all takes the whole portal.")


def _filters_text(portal: Portal) -> str:
    return "; ".join(
        f"{name} {', '.join(value) if isinstance(value, tuple) else value}"
        for name, value in portal.filters.items()
    )
