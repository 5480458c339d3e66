"""Which columns of several tables are one column of their union.

A name alone does not tell. `Cases` and `Cases (%)` both want the name `cases`, and which of them
got it depends on the table's other headers, and on the release that first landed it.
"""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from openarg_assets.database import Database, statement
from openarg_assets.landing.outcomes import LINEAGE_COLUMNS, SURPLUS_COLUMN
from openarg_assets.landing.registry import columns_of
from openarg_assets.landing.relations import Relation
from openarg_assets.names import MAX_NAME_LENGTH
from source_files.tables.column_names import HeaderKey, column_names, full_name, headings_of
from source_files.tables.options import ReadOptions
from source_files.tables.table import SourceColumn

IDENTITY_COLUMN = "_resource_identity"
TITLE_COLUMN = "_resource_title"
# Between two digits a gap has a meaning: `Age 1-4` is not `Age 14`.
_GAP_BETWEEN_WORDS = re.compile(r"(?<!\d)_|_(?!\d)")


class TableColumn(NamedTuple):
    name: str
    type: str
    header: str


def union_columns(
    db: Database, tables: dict[str, Relation]
) -> dict[str, dict[Relation, TableColumn]]:
    """The union's columns in order, each with its column in every table that has one."""
    stored = db.execute(
        "SELECT resource_identity, columns::text FROM catalog_resources"
        " WHERE resource_identity = ANY (%s)",
        [list(tables)],
    )
    headings = {tables[row.resource_identity]: _headings(columns_of(row)) for row in stored}
    names = _union_names(list(headings.values()))
    union: dict[str, dict[Relation, TableColumn]] = defaultdict(dict)
    for column in db.execute(statement("landing/columns"), [list(map(str, tables.values()))]):
        table = Relation.parse(column.relation)
        heading = headings[table].get(column.name)
        name, header = (names[heading], heading.header) if heading else (column.name, "")
        union[name][table] = TableColumn(column.name, column.type, header)
    return union


def _headings(columns: list[SourceColumn]) -> dict[str, HeaderKey]:
    """By name, for the columns that have a header. That of `_surplus` only lists what it holds."""
    headings = headings_of([column.header for column in columns])
    return {
        column.name: heading
        for column, heading in zip(columns, headings, strict=True)
        if column.header and column.name != SURPLUS_COLUMN
    }


def _union_names(tables: list[dict[str, HeaderKey]]) -> dict[HeaderKey, str]:
    """The name on which the tables agree. Where they do not, one that comes from the header."""
    standard = _standard_spellings(tables)
    names, headings_by_name = defaultdict(set), defaultdict(set)
    for name, heading in (column for table in tables for column in table.items()):
        names[standard[heading]].add(name)
        headings_by_name[name].add(standard[heading])
    ours = {*LINEAGE_COLUMNS, SURPLUS_COLUMN, IDENTITY_COLUMN, TITLE_COLUMN}
    chosen = {
        heading: min(found)
        for heading, found in names.items()
        if len(found) == 1 and len(headings_by_name[min(found)]) == 1 and not found & ours
    }
    disputed = sorted(names.keys() - chosen.keys())
    taken = frozenset([*chosen.values(), *ours])
    options = ReadOptions(max_name_bytes=MAX_NAME_LENGTH, reserved_names=taken)
    derived, _ = column_names([heading.in_words for heading in disputed], options)
    chosen.update(zip(disputed, derived, strict=True))
    return {heading: chosen[spelling] for heading, spelling in standard.items()}


def _standard_spellings(tables: list[dict[str, HeaderKey]]) -> dict[HeaderKey, HeaderKey]:
    """One heading for all that differ only in case, accents, punctuation or spaces.

    Those that a table has side by side are different columns, however alike they are.
    """
    names = {key: full_name(key.in_words) for table in tables for key in table.values()}
    # The spelling with the most words comes first, and names the column.
    ordered = sorted(names, key=lambda heading: (-names[heading].count("_"), heading))
    standard = {heading: heading for heading in ordered}
    for spellings in (
        names,
        {key: _GAP_BETWEEN_WORDS.sub("", name) for key, name in names.items()},
    ):
        keys = {heading: (spellings[heading], heading.number) for heading in ordered}
        side_by_side = set()
        for table in tables:
            counts = Counter(keys[heading] for heading in table.values())
            side_by_side |= {key for key, count in counts.items() if count > 1}
        first: dict[tuple[str, int], HeaderKey] = {}
        for heading, key in keys.items():
            if key not in side_by_side:
                standard[heading] = first.setdefault(key, heading)
    return standard
