"""Writes docs/hospitals/market-tables.md from the declarations. `make docs` runs this."""

from collections.abc import Iterator

from hospital_lakehouse.market.tables.declarations import of_kind
from hospital_lakehouse.models.reference import column_table, markdown_table

INTRODUCTION = """\
# Market tables

This page is written from the tables' own SQL files by `make docs`. Query each as `hospital.<name>`,
which is always current. A mart has the same rows as of
[its last refresh](compare.md#staying-current).
[Comparing prices](compare.md) and [A market study](market-study.md) explain the method.
"""


def reference_page() -> str:
    return "\n".join(_lines())


def _lines() -> Iterator[str]:
    yield INTRODUCTION
    views = sorted(of_kind("view", "mart"), key=lambda view: view.name)
    listed = ((f"[`{view.name}`](#{view.name})", view.header["grain"]) for view in views)
    yield from markdown_table(("View", "Grain"), listed)
    for view in views:
        mart = f" Its mart is `{view.table}`." if view.kind == "mart" else ""
        yield f"## {view.name}\n\n{view.header['grain']}{mart}\n"
        yield from column_table(view.columns)


if __name__ == "__main__":
    print(reference_page(), end="")
