"""`civiclake raw marts`, `check`, `cleanup` and `remove`: looking after what has landed."""

import shlex
from typing import Annotated, Any

import msgspec
import typer
from msgspec.structs import asdict

from civiclake.cli.output import JsonOption, print_json, print_note, print_records, print_text
from civiclake.errors import CiviclakeError
from civiclake.home import Home
from openarg_assets.cleanup.policy import CleanupPolicy


def marts(
    names: Annotated[list[str] | None, typer.Argument(help="Only these marts.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Rebuild current marts too.")] = False,
    only_list: Annotated[bool, typer.Option("--list", help="Build nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Build the marts that are new, changed, or behind their portals."""
    from openarg_assets.database import connect
    from openarg_assets.marts.definitions import forget_others, read_marts, record
    from openarg_assets.marts.refresh import refresh
    from openarg_assets.query import browse

    home = Home.from_environment()
    defined = read_marts(home.marts)
    if unknown := set(names or ()) - {mart.mart_id for mart in defined}:
        known = ", ".join(mart.mart_id for mart in defined) or "none"
        raise CiviclakeError(f"{home.marts} has no mart {min(unknown)!r}. It has: {known}.")
    with connect(home.postgres_url()) as db, home.lake() as lake:
        forget_others(db, defined)
        if only_list:
            record(db, defined)
            shown = ("mart_id", "status", "due", "rows", "refreshed_at", "source_portals", "error")
            print_records(browse.mart_states(db), shown, as_json, "No marts yet.")
            return
        chosen = [mart for mart in defined if not names or mart.mart_id in names]
        outcomes = [refresh(db, lake, mart, force=force) for mart in chosen]
    if as_json:
        print_json(outcomes)
    elif not outcomes:
        print_text(f"No marts yet. Put a query in {home.marts / 'NAME.sql'}.")
    for outcome in outcomes:
        if outcome.error:
            print_note(f"error: {outcome.error}")
        elif not as_json:
            tables = sum(source.tables for source in outcome.sources)
            origin = f" from {tables:,} tables" if tables > 1 else ""
            print_text(f"{outcome.status}: mart.{outcome.mart_id}, {outcome.rows:,} rows{origin}")
            for line in (*outcome.gaps, *outcome.adjustments):
                print_text(f"  {line}")
    if any(outcome.error for outcome in outcomes):
        raise typer.Exit(1)


def check(
    portal: Annotated[str, typer.Argument(help="The portal's id.")], as_json: JsonOption = False
) -> None:
    """Run the checks that Dagster shows for a portal, and list all that they find."""
    from openarg_assets.database import connect
    from openarg_assets.health.checks import check_portal_tables
    from openarg_assets.query import browse

    home = Home.from_environment()
    is_declared = portal in home.settings.portals
    with connect(home.postgres_url()) as db:
        if not (is_declared or browse.counts_of(db, portal).resources):
            raise CiviclakeError(f"There is no {portal}. `civiclake raw portals` lists them.")
        found = check_portal_tables(db, portal, is_declared=is_declared)
    records = [
        {"severity": "warning" if each.is_warning else "error", "check": each.name}
        | offence._asdict()
        for each in sorted(found, key=lambda each: each.is_warning)
        for offence in found[each]
    ]
    shown = ("severity", "check", "identity", "problem")
    print_records(records, shown, as_json, f"{portal} passes all {len(found)} checks.")
    if any(found[each] for each in found if not each.is_warning):
        raise typer.Exit(1)


def _setting(name: str, meaning: str) -> Any:
    default = getattr(CleanupPolicy(), name)
    return typer.Option(help=f"{meaning} [default: {default}, or as in [cleanup]]")


def cleanup(
    keep_last: Annotated[int | None, _setting("keep_last", "Versions of each table.")] = None,
    soak_days: Annotated[float | None, _setting("soak_days", "Days once superseded.")] = None,
    max_drops: Annotated[int | None, _setting("max_drops", "Of orphans, or empty tables.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Really drop the tables.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Drop old versions, orphans and bloated empty tables. A dry run, unless --apply."""
    from openarg_assets.cleanup.sweeps import Sweep, clean_up
    from openarg_assets.database import connect
    from openarg_assets.marts.definitions import read_marts

    home = Home.from_environment()
    policy = home.settings.cleanup.overridden(
        keep_last=keep_last, soak_days=soak_days, max_drops=max_drops
    )
    with connect(home.postgres_url()) as db:
        report = clean_up(db, list(Sweep), policy, read_marts(home.marts), apply=apply)
    if as_json:
        print_json(report)
        return
    shown = ("action", "table", "size_bytes", "sweep", "reason")
    print_records([asdict(verdict) for verdict in report.tables], shown, False, "Nothing to drop.")
    for source in report.missing:
        print_text(f"missing: a table of {source} was dropped from outside, and must land again")
    if report.count("would drop"):
        print_text("This was a dry run. Add --apply to drop the tables.")


def remove(
    target: Annotated[
        str, typer.Argument(metavar="PORTAL[::ID]", help="What to remove. Or a mart, as mart.NAME.")
    ],
    apply: Annotated[bool, typer.Option("--apply", help="Really remove it.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Drop every version of a resource or portal, take its rows out of marts, and stop harvesting.

    A dry run, unless --apply. If it is interrupted, run it again to finish.
    """
    from civiclake.catalog_contents import is_unfinished, removing
    from openarg_assets.cleanup import removal
    from openarg_assets.database import connect
    from openarg_assets.marts.definitions import read_marts

    home, command = Home.from_environment(), f"raw remove {shlex.quote(target)}"
    defined, emptied = read_marts(home.marts), []
    with connect(home.postgres_url()) as db, home.lake() as lake:
        plan = removal.plan_removal(db, target, defined)
        is_declared = target in home.settings.portals
        if not (plan.exists or is_declared or is_unfinished(lake, command)):
            raise CiviclakeError(f"There is no {target}. `civiclake raw resources` lists them all.")
        must_skip = plan.harvested and not plan.is_portal
        if apply:
            with removing(home, lake, command):
                # The settings go first, so that no harvest brings back what a crash left.
                if is_declared:
                    home.save_entries("portals", {target: None})
                elif must_skip:
                    stated = msgspec.to_builtins(home.settings.resources.get(target, {}))
                    home.save_entries("resources", {target: stated | {"skip": True}})
                emptied = removal.remove(db, lake, plan, defined)
    if as_json:
        print_json({"applied": apply, **asdict(plan), "emptied_marts": emptied})
        return
    tables = [asdict(table) for table in plan.tables]
    print_records(tables, ("table", "rows", "identity"), False, f"{target} has no tables.")
    verb = "Removed" if apply else "Would remove"
    print_text(f"{verb} {target} (resources: {len(plan.resources):,}, tables: {len(tables):,}).")
    if is_declared:
        print_text(f"That includes [portals.{target}] in civiclake.toml.")
    elif must_skip:
        print_text("That includes setting skip = true for it under [resources] in civiclake.toml.")
    for mart_id in plan.marts:
        if not apply:
            result = "and its export would be rebuilt without these rows, or else emptied"
        elif mart_id in emptied:
            result = "cannot be built now, so it was emptied and its export was dropped"
        else:
            result = "and its export were rebuilt without these rows"
        print_text(f"mart.{mart_id} {result}.")
    if not apply:
        print_text("This was a dry run. Add --apply to remove it.")
