"""Mart files, and their record in `mart_definitions`."""

import os
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import takewhile
from pathlib import Path
from zlib import crc32

import msgspec

from openarg_assets.database import Database, explained, statement
from openarg_assets.marts.macros import ANY_PORTAL, Macro, macros_in, marts_in
from openarg_assets.names import MAX_NAME_LENGTH, slugify
from source_files.decode import detect_encoding, open_utf8, without_accents
from source_files.errors import SourceError
from source_files.unpack import SourceFile

MAX_MART_BYTES = 1_000_000
EXPORT_TRIBUTARY = "openarg"
EXPORT_BUCKET = "result-clean"

_PORTALS_LINE = re.compile(r"(?:source[_ ])?portals?\s*[:=](.*)", re.IGNORECASE)


class Mart(msgspec.Struct, frozen=True):
    """One SQL file. A file that cannot be used has a `problem`, and fails only its own refresh."""

    mart_id: str
    sql: str = ""
    problem: str | None = None

    @property
    def error(self) -> str:
        return f"mart {self.mart_id}: {self.problem}"

    @property
    def macros(self) -> list[Macro]:
        """Each once."""
        return list(dict.fromkeys(macros_in(self.sql)))

    @property
    def portals(self) -> list[str]:
        """Those of the `-- portals:` line, and those that the macros name; failing both, any."""
        lines = filter(None, map(_PORTALS_LINE.match, self._heading))
        stated = {portal for line in lines for portal in re.findall(r"[\w.*-]+", line[1])}
        named = sorted(stated | {macro.portal for macro in self.macros})
        return named if named or self.upstream else [ANY_PORTAL]

    @property
    def upstream(self) -> list[str]:
        """The other marts that this one reads."""
        return sorted(marts_in(self.sql) - {self.mart_id})

    @property
    def description(self) -> str:
        return " ".join(line for line in self._heading if not _PORTALS_LINE.match(line)).strip()

    @property
    def _heading(self) -> list[str]:
        """The comments at the top of the file."""
        lines = filter(None, map(str.strip, self.sql.splitlines()))
        return [line.lstrip("- ") for line in takewhile(lambda x: x.startswith("--"), lines)]


def read_marts(folder: Path) -> list[Mart]:
    """The marts in `folder`, each named after its file, and listed after those that it reads."""
    files = defaultdict(list)
    for path in sorted(folder.glob("[!.]*.[sS][qQ][lL]")):
        files[_mart_id(path)].append(path)
    marts = {mart_id: _read(mart_id, paths) for mart_id, paths in files.items()}
    while True:
        order = TopologicalSorter({mart_id: mart.upstream for mart_id, mart in marts.items()})
        try:
            return [marts[mart_id] for mart_id in order.static_order() if mart_id in marts]
        except CycleError as error:
            circle = error.args[1]
            problem = f"marts read each other in a circle: {' -> '.join(circle)}"
            marts |= {mart_id: Mart(mart_id, problem=problem) for mart_id in circle}


def _mart_id(path: Path) -> str:
    if _gives_a_name(path):
        return slugify(path.stem)[:MAX_NAME_LENGTH]
    return f"unnamed_{crc32(os.fsencode(path.name)):08x}"


def _gives_a_name(path: Path) -> bool:
    """A name in another script would be reduced to nothing, or to its digits."""
    name = without_accents(path.stem).lower()
    return bool(re.search("[a-z]", name) or (name.isascii() and re.search("[0-9]", name)))


def _read(mart_id: str, paths: list[Path]) -> Mart:
    path, *others = paths
    if not _gives_a_name(path):
        return Mart(
            mart_id, problem=f"{path.name} needs letters from a to z in its name: rename it"
        )
    if others:
        return Mart(mart_id, problem=f"{path.name} and {others[0].name} give one name: rename one")
    try:
        file = SourceFile(path)
        with open_utf8(file, detect_encoding(file)) as stream:
            content = stream.read(MAX_MART_BYTES + 1)
    except (OSError, SourceError) as error:
        return Mart(mart_id, problem=str(error))
    if len(content) > MAX_MART_BYTES:
        return Mart(mart_id, problem=f"{path.name} is over {MAX_MART_BYTES:,} bytes long")
    if not content.strip() or b"\0" in content:
        return Mart(mart_id, problem=f"{path.name} holds no query")
    return Mart(mart_id, re.sub("\r\n?", "\n", content.decode()))


def record(db: Database, marts: list[Mart]) -> None:
    """Record the marts, and request a refresh of each that is new, changed or newly broken."""
    with explained("cannot record the marts"), db.transaction():
        for mart in sorted(marts, key=lambda mart: mart.mart_id):
            if mart.problem:
                db.execute(
                    statement("marts/record_broken_mart"),
                    {"mart_id": mart.mart_id, "problem": mart.problem, "error": mart.error},
                )
            else:
                sources = {"portals": mart.portals, "marts": mart.upstream}
                values = {"mart_id": mart.mart_id, "sql": mart.sql, **sources}
                db.execute(statement("marts/record_mart"), values)


def recorded_marts(db: Database) -> list[Mart]:
    """With the last good SQL of any whose file is broken."""
    query = "SELECT mart_id, sql_definition FROM mart_definitions WHERE status <> 'removed'"
    return [Mart(*row) for row in sorted(db.execute(query))]


def forget_others(db: Database, marts: list[Mart]) -> None:
    """Stop refreshing the marts whose files are gone. Their tables and exports stay."""
    with explained("cannot record the marts"):
        db.execute(statement("marts/forget_marts"), {"kept": [mart.mart_id for mart in marts]})
