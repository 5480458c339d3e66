"""`civiclake catalog ...`. Each command imports its own machinery, to start quickly."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from catalog_layout.errors import CatalogError, UnknownPartitionError, UnknownTableError, counted
from civiclake.cli.output import JsonOption, print_json, print_note, print_records, print_text
from civiclake.home import Home
from source_files.tables.table import DateOrder

if TYPE_CHECKING:
    from catalog_layout.commits.record import Written

app = typer.Typer(help="Declared tables and their partitions.")

TABLE_HELP = "As database.table, or as tributary/bucket/folder."
TableArgument = Annotated[str, typer.Argument(metavar="TABLE", help=TABLE_HELP)]
PartitionOption = Annotated[
    list[str] | None,
    typer.Option("--partition", "-p", metavar="KEY=VALUE", help="Once for each partition key."),
]
ReplaceOption = Annotated[
    bool, typer.Option("--replace", help="Allow other content than the partition has.")
]
MissingAsNullOption = Annotated[
    bool, typer.Option("--missing-as-null", help="Allow files that lack some of the columns.")
]
ApplyOption = Annotated[bool, typer.Option("--apply", help="Carry the plan out.")]


def _reading(description: str, *names: str) -> Any:
    return typer.Option(*names, help=description, rich_help_panel="Reading the file")


@app.command("list")
def list_(
    name: Annotated[str | None, typer.Argument(metavar="[TABLE]", help=TABLE_HELP)] = None,
    as_json: JsonOption = False,
) -> None:
    """List the tables, or one table's partitions."""
    from catalog_layout.schema.tables import find_among
    from civiclake.catalog_contents import user_tables

    home = Home.from_environment()
    with home.lake() as lake:
        tables = {str(table): table for table in (*user_tables(home), *lake.catalog.tables())}
        if name:
            partitions = [
                {"partition": p.named_values, "location": p.location, "files": p.files}
                for p in lake.catalog.partitions(find_among(tables.values(), name, "The catalog"))
            ]
            print_records(partitions, ["partition", "location"], as_json, "No partitions.")
            return
        records = [
            {
                "table": qualified,
                "partitions": lake.catalog.count(table),
                "location": table.location,
                "partition_keys": {key.name: key.type for key in table.partition_keys},
                "columns": {column.name: column.type for column in table.columns},
            }
            for qualified, table in sorted(tables.items())
        ]
    nothing = f"No tables yet. Load a file, or declare a tributary in {home.settings_file}."
    print_records(records, ["table", "partitions", "location"], as_json, nothing)


@app.command()
def write(
    name: TableArgument,
    file: Annotated[Path, typer.Argument(help="A CSV, a spreadsheet or a Parquet file.")],
    partition: PartitionOption = None,
    replace: ReplaceOption = False,
    missing_as_null: MissingAsNullOption = False,
    sheet: Annotated[str | None, _reading("The sheet or zip member, if there are several.")] = None,
    encoding: Annotated[str | None, _reading("A CSV's encoding, if it is rare.")] = None,
    delimiter: Annotated[str | None, _reading("What separates a CSV's cells.")] = None,
    footer_rows: Annotated[int, _reading("How many of the last rows are notes or totals.")] = 0,
    keep_all_rows: Annotated[
        bool, _reading("A last row called Total is a record.", "--keep-all-rows")
    ] = False,
    missing_values: Annotated[list[str] | None, _reading("A spelling of NULL; repeatable.")] = None,
    decimal_char: Annotated[str | None, _reading("The decimal mark: . or ,")] = None,
    group_char: Annotated[str | None, _reading("The thousands mark, as . in 1.200")] = None,
    date_order: Annotated[DateOrder | None, _reading("How 01/02/2026 is meant.")] = None,
    date_format: Annotated[str | None, _reading("A pattern such as %d/%m/%y.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a file's rows to a declared table.

    A partition key that --partition leaves out is a column of the file, which may then hold many
    partitions.
    """
    from catalog_layout.writes import write_partitions
    from civiclake.catalog_contents import user_table
    from civiclake.cli.catalog_input import as_parquet
    from source_files.tables.options import ReadOptions

    home = Home.from_environment()
    table, given = user_table(home, name), _named_values(partition)
    with home.lake() as lake, lake.scratch() as scratch:
        try:
            options = ReadOptions(
                encoding=encoding,
                delimiter=delimiter,
                footer_rows=footer_rows,
                keep_all_rows=keep_all_rows,
                missing_values=tuple(missing_values or ()),
                decimal_char=decimal_char,
                group_char=group_char,
                date_order=date_order,
                date_format=date_format,
                scratch=scratch,
            )
        except ValueError as error:
            raise typer.BadParameter(str(error)) from error
        data, notes = as_parquet(
            file,
            table,
            options,
            scratch,
            given_keys=given,
            sheet=sheet,
            missing_as_null=missing_as_null,
        )
        written = write_partitions(
            lake,
            table,
            data,
            given,
            replace=replace,
            missing_as_null=missing_as_null,
            name=str(file),
        )
    for note in notes:
        print_note(f"note: {file}: {note}")
    if not as_json:
        print_text("\n".join(map(str, written)) or f"{file} has no rows, so nothing was written.")
    elif len(given) == len(table.partition_keys):
        print_json(_record(written[0]))
    else:
        print_json(list(map(_record, written)))


@app.command()
def register(
    name: TableArgument,
    partition: PartitionOption = None,
    replace: ReplaceOption = False,
    missing_as_null: MissingAsNullOption = False,
    as_json: JsonOption = False,
) -> None:
    """Adopt Parquet files that another tool wrote into a table's folder.

    Without --partition, the table's whole folder is searched.
    """
    from catalog_layout.adoption import adopt_all
    from civiclake.catalog_contents import user_table

    home = Home.from_environment()
    table = user_table(home, name)
    with home.lake() as lake:
        named = _named_values(partition)
        outcomes = adopt_all(lake, table, named, replace=replace, missing_as_null=missing_as_null)
        nothing = f"No files of another tool are in {lake.storage.uri(table.location)}."
    adopted = [_record(each) for each in outcomes if not isinstance(each, CatalogError)]
    if adopted or as_json or not outcomes:
        print_records(adopted, ["status", "rows", "location"], as_json, nothing)
    if refusals := [str(each) for each in outcomes if isinstance(each, CatalogError)]:
        raise CatalogError("\n".join(dict.fromkeys(refusals)))


@app.command()
def drop(
    name: TableArgument,
    partition: PartitionOption = None,
    apply: ApplyOption = False,
    as_json: JsonOption = False,
) -> None:
    """Drop the partitions that have these values or, without --partition, the whole table.

    Their files are deleted, unless another tool wrote them.
    """
    from catalog_layout.writes import apply_drop, plan_drop
    from civiclake.catalog_contents import droppable_table, is_unfinished, removing, user_tables

    home = Home.from_environment()
    named = _named_values(partition)
    options = (word for key in sorted(named) for word in ("-p", f"{key}={named[key]}"))
    command = shlex.join(["catalog", "drop", name, *options])
    with home.lake() as lake:
        try:
            plan = plan_drop(lake, droppable_table(home, lake, name), named)
        except (UnknownTableError, UnknownPartitionError):
            if not (apply and is_unfinished(lake, command)):
                raise
            with removing(home, lake, command):
                print_note("note: finishing a drop that was interrupted.")
            if as_json:
                print_json({"applied": True, "table": name, "whole": not named, "partitions": []})
            return
        if apply:
            with removing(home, lake, command):
                apply_drop(lake, plan)
    records = [
        {
            "partition": p.named_values,
            "location": p.location,
            "files": "kept" if p.adopted else "deleted",
        }
        for p in plan.partitions
    ]
    if as_json:
        whole = plan.is_whole_table
        print_json(
            {"applied": apply, "table": str(plan.table), "whole": whole, "partitions": records}
        )
        return
    print_records(records, ["partition", "location", "files"], as_json, "It has no partitions.")
    what = counted(len(records), "partition")
    what = f"{plan.table} and its {what}" if plan.is_whole_table else f"{what} of {plan.table}"
    print_text(f"\n{'Dropped' if apply else 'Nothing was changed. Add --apply to drop'} {what}.")
    if any(p.adopted for p in plan.partitions):
        print_note("note: delete the files that are kept, or `catalog register` adopts them again.")
    if plan.is_whole_table and str(plan.table) in map(str, user_tables(home)):
        print_note(f"note: it shows as an empty table while {home.settings_file} declares it.")


@app.command()
def check(as_json: JsonOption = False) -> None:
    """Compare the catalog with the declarations and the files. Exits 1 if they differ."""
    from catalog_layout.commits.check import Problem, check
    from civiclake.catalog_contents import commit_logs

    home = Home.from_environment()
    with home.lake() as lake:
        problems = check(lake, commit_logs(home, lake))
    agreed = "The catalog, the declarations and the files agree."
    print_records([problem._asdict() for problem in problems], Problem._fields, as_json, agreed)
    if problems:
        print_note("`catalog register` adopts files, and `catalog rebuild` plans other repairs.")
        raise typer.Exit(1)


@app.command()
def rebuild(apply: ApplyOption = False, as_json: JsonOption = False) -> None:
    """Finish interrupted writes, and recreate the catalog from the commit records."""
    from catalog_layout.commits.journal import finish_all
    from catalog_layout.commits.rebuild import apply_rebuild, plan_rebuild
    from civiclake.catalog_contents import commit_logs

    home = Home.from_environment()
    with home.lake() as lake:
        lake.accepts_lost_catalog = True
        if apply:
            finish_all(lake)
        plan = plan_rebuild(lake, commit_logs(home, lake))
        steps = [{"action": action, "target": target} for action, target in plan.steps()]
        if not as_json:
            print_records(steps, ["action", "target"], as_json, "The catalog needs no change.")
            for note in plan.notes:
                print_note(f"note: {note}")
        if apply:
            apply_rebuild(lake, plan)
    if as_json:
        print_json({"applied": apply, "steps": steps, "notes": plan.notes})
    elif steps:
        counts = ", ".join(f"{a}: {n}" for a, n in Counter(s["action"] for s in steps).items())
        print_text(f"\n{'Applied' if apply else 'Nothing was changed. Add --apply for'} {counts}.")


@app.command()
def export(as_json: JsonOption = False) -> None:
    """Write warehouse.duckdb: views over the lake as it is now, for any DuckDB client."""
    from catalog_layout.query.warehouse import export_warehouse
    from civiclake.catalog_contents import additions

    home = Home.from_environment()
    with home.lake() as lake:
        views = export_warehouse(lake, additions(home), home.warehouse)
    if as_json:
        print_json({"path": home.warehouse, "views": views})
    else:
        print_text(f"Wrote {len(views)} views to {home.warehouse}")


@app.command()
def iceberg(
    check: Annotated[
        bool, typer.Option("--check", help="Only compare with the catalog. Exits 1 if they differ.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="List every file anew.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Bring the Iceberg tables up to date. They name the lake's own files: nothing is copied."""
    from civiclake.catalog_contents import iceberg_mirror

    home = Home.from_environment()
    with home.lake() as lake, iceberg_mirror(home, lake) as mirror:
        if check:
            differences = [each._asdict() for each in mirror.check()]
            print_records(differences, ["table", "detail"], as_json, "It agrees with the catalog.")
            if differences:
                print_note("`catalog iceberg` brings it up to date; failing that, add --full.")
            raise typer.Exit(1 if differences else 0)
        outcomes = mirror.refresh(full=full)
    print_records([each._asdict() for each in outcomes], ["table", "status", "rows"], as_json, "")
    if problems := [f"{each.table}: {each.problem}" for each in outcomes if each.problem]:
        raise CatalogError("\n".join(problems))


def _named_values(pairs: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals or key in values:
            raise typer.BadParameter(f"--partition takes KEY=VALUE, once for each key: {pair!r}")
        values[key] = value
    return values


def _record(written: "Written") -> dict[str, object]:
    return {
        "status": written.status,
        "table": str(written.partition.table),
        "partition": written.partition.named_values,
        "rows": written.rows,
        "location": written.partition.location,
    }
