"""Writes docs/hospitals/models.md from the declarations. `make docs` runs this."""

from collections.abc import Iterable, Iterator, Sequence

from catalog_layout.schema.tables import Column
from hospital_lakehouse.models.contracts import Rule
from hospital_lakehouse.models.declarations import PARTITION_KEYS, SOURCE_FILE_ID, Model, models
from hospital_lakehouse.models.findings import finding_kinds

INTRODUCTION = """\
# Hospital models

This page is written from the models' own SQL files by `make docs`. Query a model as
`hospital.<model>` for each publisher's newest file, or as `hospital_history.<model>` for all of
its files. [Hospital files](hospital-files.md) explains how they are made.
"""


def reference_page() -> str:
    return "\n".join(_lines())


def _lines() -> Iterator[str]:
    yield INTRODUCTION
    listed = ((f"[`{m.name}`](#{m.name})", m.layer, m.grain) for m in models().values())
    yield from markdown_table(("Model", "Layer", "Grain"), listed)
    yield "Every row also carries these columns. The first four are its partition.\n"
    yield from column_table((*PARTITION_KEYS, SOURCE_FILE_ID))
    for model in models().values():
        yield from _section(model)
    yield "## Findings\n"
    yield "Severity `error` means that a rule of CMS's is broken. No finding blocks a load.\n"
    yield from markdown_table(
        ("Code", "Severity", "Dimension", "Meaning"),
        ((f"`{code}`", k.severity, k.dimension, k.message) for code, k in finding_kinds().items()),
    )


def _section(model: Model) -> Iterator[str]:
    inputs = ", ".join(f"`{name}`" for name in model.inputs) or "the source file"
    yield f"## {model.name}\n"
    yield f"{model.grain}\n\nCataloged as `{model.table}`. Made from {inputs}.\n"
    yield from column_table(model.columns)
    effects = {rule.contract: _effect(rule) for rule in model.rules}
    yield from markdown_table(
        ("Contract", "Promise", "A breach"),
        (
            (f"`{name}`", says, effects.get(name, "fails the run"))
            for name, says in model.contracts.items()
        ),
    )


def _effect(rule: Rule) -> str:
    if rule.alone_if:
        return "sets the cell aside" + ("" if rule.alone_if == "true" else ", or else the row")
    return "rejects the row" if rule.field else "fails the run"


def column_table(columns: Iterable[Column]) -> Iterator[str]:
    rows = ((f"`{column.name}`", column.type, column.description) for column in columns)
    return markdown_table(("Column", "Type", "Meaning"), rows)


def markdown_table(names: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for cells in (names, ["---"] * len(names), *rows):
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    yield ""


if __name__ == "__main__":
    print(reference_page(), end="")
