"""A model is declared once, in `<layer>/<name>.sql`: a TOML header in a comment, then its query.

Its Parquet schema, catalog table, asset, edges, checks and reference page all come from here.
A query may select more columns than it declares; those serve later models and are not published.
"""

import re
import unicodedata
from collections.abc import Iterator
from enum import StrEnum
from functools import cache, cached_property
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import msgspec
import tomli

from catalog_layout.schema.tables import Column, Table
from hospital_lakehouse.models import contracts
from hospital_lakehouse.models.contracts import Rule
from hospital_lakehouse.models.findings import finding_kinds

FOLDER = Path(__file__).parent
TRIBUTARY = "hospital"
PARTITION_KEYS = (
    Column("publisher_id", description="The series of files that the row comes from."),
    Column("period", description="The month that the file states, as YYYY-MM, or unknown."),
    Column("file_version", description="The CMS template version, such as 3.0.0."),
    Column("run_id", description="Digest of the publisher, the source, as_of and the pipeline."),
)
SOURCE_FILE_ID = Column("source_file_id", description="SHA-256 of the file as it was supplied.")


class Extent(StrEnum):
    """What a model's query sees each time that it runs."""

    ITEM_TEXT = "item_text"
    MODIFIER_TEXT = "modifier_text"
    MODIFIERS = "modifiers"  # all definitions, before any item
    ITEMS = "items"  # a batch of whole items, which spills to disk if one is huge
    FILE = "file"  # all that the batches wrote
    SUMMARY = "summary"  # the findings and the counts, last


class Model(msgspec.Struct, frozen=True, eq=False, dict=True):
    name: str
    layer: str
    header: dict[str, Any]
    sql: str

    @property
    def grain(self) -> str:
        return self.header["grain"]

    @property
    def scope(self) -> Extent:
        return Extent(self.header["scope"])

    @property
    def key(self) -> str:
        """The column that identifies a row of a staging model."""
        return self.header["key"]

    @property
    def stated(self) -> str:
        """The table of text, supplied by each layout's reader, that a staging model types."""
        return self.header.get("stated", "")

    @property
    def expected_rows(self) -> str:
        """A query for the number of rows that must come out, rejected ones included."""
        counted = self.stated or self.name
        return self.header.get("expected_rows", f"SELECT count(*) FROM {counted}")

    @property
    def parent(self) -> "Model | None":
        return _declared()[self.header["parent"]] if "parent" in self.header else None

    @property
    def lineage(self) -> list["Model"]:
        """The model's ancestors from the root down, and then itself."""
        return [*(self.parent.lineage if self.parent else ()), self]

    @property
    def ordinals(self) -> list[str]:
        return [model.header["ordinal"] for model in self.lineage if "ordinal" in model.header]

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The models that this one is made from."""
        named = set(re.findall(r"\w+", re.sub("--.*", "", self.sql)))
        if self.stated:
            named.add(self.lineage[0].header["parsed_from"])
        if self.layer == "finding":
            for kind in finding_kinds().values():
                named.update([kind.model, *re.findall(r"\w+", kind.when)])
        return tuple(name for name in _declared() if name in named and name != self.name)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(map(self._column, self.header["columns"]))

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(self._rules())

    @property
    def contracts(self) -> dict[str, str]:
        """What each contract promises, by name."""
        promises = {contracts.DECLARED_TYPES: ["Each column has its declared type."]}
        if self.stated or "expected_rows" in self.header:
            says = "Published and rejected rows add up to what the layer before holds."
            promises[contracts.COUNTS_RECONCILE] = [says]
        for rule in self.rules:
            says = rule.says if rule.says.endswith(".") else f"{rule.field} {rule.says}."
            promises.setdefault(rule.contract, []).append(says)
        return {name: " ".join(sentences) for name, sentences in promises.items()}

    @cached_property
    def table(self) -> Table:
        bucket = "input-clean" if self.layer in ("raw", "staging") else "result-clean"
        columns = (*self.columns, SOURCE_FILE_ID)
        return Table(TRIBUTARY, bucket, self.name, columns, PARTITION_KEYS, self.grain)

    def _column(self, name: str) -> Column:
        """The header gives a column as `TYPE: description`, or names the model that declares it."""
        source, described, description = self.header["columns"][name].partition(": ")
        return Column(name, source, description) if described else _declared()[source]._column(name)

    def _rules(self) -> Iterator[Rule]:
        if self.stated:
            yield contracts.well_formed()
        for name, terms in self.header.get("contracts", {}).items():
            yield from contracts.declared_rules(name, terms)
        if self.parent:
            yield contracts.parent_exists(self.parent.name, self.parent.key)
        if "ordinal" in self.header:
            yield contracts.ordinals_gapless(self.name, self.ordinals)


@cache
def models() -> dict[str, Model]:
    """The 13 models, `rejected_row` and lastly `hospital_file`, in the order of building."""
    declared = _declared()
    edges = {
        name: {*model.inputs, *(ancestor.name for ancestor in model.lineage[:-1])}
        for name, model in declared.items()
    }
    ordered = [declared[name] for name in TopologicalSorter(edges).static_order()]
    ordered.sort(key=lambda model: (list(Extent).index(model.scope), model.layer == "run"))
    return {model.name: model for model in ordered}


def models_of(scope: Extent) -> list[Model]:
    return [model for model in models().values() if model.scope is scope]


def macros() -> str:
    """The SQL that defines the functions which all models share."""
    return (FOLDER / "macros.sql").read_text("utf-8")


def canonical_key(text: str) -> str:
    """What payers and locations are matched on. DuckDB has neither NFKC nor case folding."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def canonical_modifier(code: str) -> str:
    """`62 | 50` is the same combination as `50|62`."""
    return "|".join(sorted(map(canonical_key, code.split("|"))))


@cache
def _declared() -> dict[str, Model]:
    return {path.stem: _read(path) for path in sorted(FOLDER.glob("*/*.sql"))}


def _read(path: Path) -> Model:
    header, _, sql = path.read_text("utf-8").removeprefix("/*").partition("*/")
    return Model(path.stem, path.parent.name, tomli.loads(header), sql.strip())
