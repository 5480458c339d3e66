"""What `civiclake hospital benchmark` and `civiclake hospital directory` have in common."""

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from civiclake.cli.output import print_json, print_note, print_records, print_text
from civiclake.errors import CiviclakeError
from civiclake.home import Home

if TYPE_CHECKING:
    from hospital_lakehouse.market.reference.adding import Added
    from hospital_lakehouse.market.reference.editions import Edition
    from hospital_lakehouse.market.reference.kinds import Family

Year = Annotated[
    int | None, typer.Option(min=1983, max=2099, help="The year, if the file does not say it.")
]
Part = Annotated[
    str | None, typer.Option(help="Read only the sheet or member whose name has this text.")
]
OnlyMissing = Annotated[
    bool, typer.Option("--missing", help="List only the tables that have not been added.")
]
OnlyYear = Annotated[int | None, typer.Option(help="Only this year.")]
Apply = Annotated[bool, typer.Option("--apply", help="Really remove it.")]

Describe = Callable[["Edition"], dict[str, Any]]


def describe(edition: "Edition") -> dict[str, Any]:
    fields = edition._asdict()
    kind = fields.pop("kind")
    state = (
        "out of date" if edition.is_out_of_date else "in use" if edition.in_use else "not in use"
    )
    return fields | {"title": kind.title, "state": state, "page": kind.page}


def print_added(added: "Added", as_json: bool) -> None:
    for warning in added.warnings:
        print_note(f"warning: {warning}")
    for status, edition in [] if as_json else added.editions:
        rows = f"{edition.rows:,} rows" if edition.rows > 1 else "1 row"
        print_text(f"{status}: {edition.name} {edition.year}, {rows}")
        if not edition.in_use:
            print_text(f"It is not in use, as {edition.name} has another year.")


def print_editions(
    family: "Family",
    loaded: "list[Edition]",
    record: Describe,
    shown: Sequence[str],
    as_json: bool,
    only_missing: bool,
) -> None:
    from hospital_lakehouse.market.reference.editions import missing

    absent = missing(family, loaded)
    if as_json and only_missing:
        print_json(
            [{f: getattr(kind, f) for f in ("name", "title", "gives", "page")} for kind in absent]
        )
        return
    if not only_missing:
        print_records(list(map(record, loaded)), shown, as_json, "Nothing has been added yet.")
    if as_json:
        return
    wanted = [
        ("Out of date", each.kind) for each in loaded if each.is_out_of_date and not only_missing
    ]
    wanted += [("Missing" if kind.page else "Optional", kind) for kind in absent]
    for state, kind in wanted:
        print_text(
            textwrap.fill(f"{state}: {kind.title}. It adds {kind.gives}.", 100, initial_indent="\n")
        )
        if kind.page:
            print_text(f"  {kind.page}")
    if wanted:
        print_text(
            f"\nAdd files, a folder or a URL with `civiclake hospital {family.command} add`."
        )


def remove_and_print(
    family: "Family", name_field: str, name: str, year: int | None, apply: bool, as_json: bool
) -> None:
    from catalog_layout.writes import apply_drop
    from civiclake.catalog_contents import is_unfinished, removing
    from hospital_lakehouse.market.reference.editions import plan_removal
    from hospital_lakehouse.market.reference.tables import year_of

    home = Home.from_environment()
    command = f"hospital {family.command} remove {name}" + (f" --year {year}" if year else "")
    with home.lake() as lake:
        plans = plan_removal(lake, family, name, year)
        if not (plans or is_unfinished(lake, command)):
            raise CiviclakeError(
                f"there is no table {name}{f' for {year}' if year else ''}. "
                f"See `civiclake hospital {family.command} list`."
            )
        if apply:
            with removing(home, lake, command):
                for plan in plans:
                    apply_drop(lake, plan)
    years = [year_of(partition) for plan in plans for partition in plan.partitions]
    status = "removed" if apply else "due"
    records = [{name_field: name, "year": each, "status": status} for each in years]
    print_records(records, [name_field, "year", "status"], as_json, "Nothing to remove.")
    if not (apply or as_json):
        print_text("This was a dry run. Add --apply to remove them.")
