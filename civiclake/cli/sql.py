"""`civiclake sql`."""

from typing import Annotated

import typer

from civiclake.cli.output import FormatOption, JsonOption, OutputOption, RowFormat, print_note
from civiclake.home import Home


def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL. SHOW TABLES lists what there is.")],
    parameters: Annotated[
        list[str] | None, typer.Option("--param", help="A value for the query's next `?`.")
    ] = None,
    form: FormatOption = RowFormat.TABLE,
    as_json: JsonOption = False,
    output: OutputOption = None,
) -> None:
    """Query the lake's tables, and the raw layer's live.* and mart.*, with DuckDB."""
    from civiclake.cli.export import print_result
    from civiclake.connection import Connection

    with Connection(Home.from_environment(), print_note).result(query, parameters) as result:
        print_result(result, RowFormat.JSON if as_json else form, output)
