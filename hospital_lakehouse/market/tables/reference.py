"""Writes docs/hospitals/market-tables.md from the declarations. `make docs` runs this."""

from collections.abc import Iterator

from hospital_lakehouse.market.tables.declarations import marts, views
from hospital_lakehouse.models.reference import column_table, markdown_table

INTRODUCTION = """\
# Market tables

This page is written from the tables' own SQL files by `make docs`. Query each as `hospital.<name>`,
which is always current. A mart has the same rows as of the last `civiclake hospital market`.
[Comparing prices](compare.md) and [A market study](market-study.md) explain the method.
"""


def reference_page() -> str:
    return "\n".join(_lines())


def _lines() -> Iterator[str]:
    yield INTRODUCTION
    listed = ((f"[`{view.name}`](#{view.name})", view.header["grain"]) for view in views())
    yield from markdown_table(("View", "Grain"), listed)
    for view in views():
        basket = " The basket is the common services." if view.header.get("basket") else ""
        mart = f" Its mart is `{view.mart}`." if view in marts() else ""
        yield f"## {view.name}\n\n{view.header['grain']}{basket}{mart}\n"
        yield from column_table(view.columns)


if __name__ == "__main__":
    print(reference_page(), end="")
