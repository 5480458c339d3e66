"""`civiclake sql`."""

from typing import Annotated

import typer

from civiclake.cli.output import Format, FormatOption, JsonOption, OutputOption
from civiclake.home import Home


def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL. SHOW TABLES lists what there is.")],
    parameters: Annotated[
        list[str] | None, typer.Option("--param", help="A value for the query's next `?`.")
    ] = None,
    form: FormatOption = Format.TABLE,
    as_json: JsonOption = False,
    output: OutputOption = None,
) -> None:
    """Query the lake's tables with DuckDB."""
    from catalog_layout.reader import open_reader
    from civiclake.catalog_contents import view_schemas
    from civiclake.cli.export import print_result

    home = Home.from_environment()
    with (
        home.lake() as lake,
        open_reader(lake, view_schemas(home)) as reader,
        reader.result(query, parameters) as result,
    ):
        print_result(result, Format.JSON if as_json else form, output)
