"""A table that the shared reader found in a file, with what it takes to recognize and read it."""

import re
from collections.abc import Iterator
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from hospital_lakehouse.errors import HospitalError
from source_files.tables.options import ReadOptions
from source_files.tables.table import FIGURES, Reason, SourceTable
from source_files.unpack import SourceFile

MAX_ROWS = 250_000
"""The longest of CMS's tables, its list of hospitals' other addresses, has about 30,000."""

_CMS_YEAR = re.compile(r"(?<![a-z])[cf]y[\W_]*(20\d\d)(?!\d)", re.IGNORECASE)
_ANY_YEAR = re.compile(r"(?<!\d)(20\d\d)(?!\d)")


class Found(msgspec.Struct, frozen=True):
    file: SourceFile
    """The file itself, or the member of an archive."""
    options: ReadOptions
    table: SourceTable

    @classmethod
    def all_in(cls, file: SourceFile, options: ReadOptions) -> Iterator[Self]:
        from source_files.tables.read import read_tables

        return (cls(file, options, table) for table in read_tables(file, options))

    @property
    def sheet(self) -> str:
        return self.table.part.removeprefix(self.file.member).strip("/")

    @property
    def where(self) -> str:
        return f"{self.file.name}: {self.sheet}" if self.sheet else self.file.name

    @property
    def file_name(self) -> str:
        """Of the member, if it is in an archive."""
        return (self.file.member or self.file.name.partition("?")[0]).rpartition("/")[2]

    @property
    def title(self) -> str:
        titles = (row for row in self.table.set_aside if row.kind is Reason.TITLE)
        return " ".join(next((row.cells for row in titles), []))

    @property
    def year(self) -> int | None:
        """From the first place that names one year. A bare year in a title may be a copyright's."""
        headers = " ".join(column.header for column in self.table.columns)
        stated = [row["year"] for row in self.rows()] if self.column("year") else []
        places = [
            _CMS_YEAR.findall(f"{self.table.part} {self.title}"),
            _CMS_YEAR.findall(headers),
            [year for year in stated if _ANY_YEAR.fullmatch(year)],
            _ANY_YEAR.findall(self.table.part),
            _ANY_YEAR.findall(self.file.name.partition("?")[0].rpartition("/")[2]),
        ]
        return next((int(years[0]) for years in places if len(set(years)) == 1), None)

    def column(self, *patterns: str) -> str:
        """The name of the column that matches the earliest pattern, or "" if none does."""
        names = [column.name for column in self.table.columns]
        return next((name for p in patterns for name in names if re.fullmatch(p, name)), "")

    def rows(self) -> Iterator[dict[str, str]]:
        """Each row by column name. The name "" of an absent column gives a blank."""
        if self.table.row_count > MAX_ROWS:
            raise self.refusal(f"has more than {MAX_ROWS:,} rows, which is the limit")
        if damaged := next((row for row in self.table.set_aside if row.kind.is_damage), None):
            raise HospitalError(f"{self.where}, line {damaged.line}: the row {damaged.reason}.")
        return (row | {"": ""} for row in self.table.records())

    def reread(self, **changes: Any) -> Self:
        """The same sheet under other reading options."""
        again = self.all_in(self.file, replace(self.options, **changes))
        same_sheet = (each for each in again if self.table.part.startswith(each.table.part))
        return max(same_sheet, key=lambda each: len(each.table.part))

    def with_numbers(self, *names: str) -> Self:
        """The table, once it is certain that these columns hold plain numbers."""
        for column in self.table.columns:
            if column.name not in names or column.type in FIGURES:
                continue
            if all(re.fullmatch(r"(\d+(\.\d\d?)?)?", row[column.name]) for row in self.rows()):
                continue  # The reader takes 00720.00 for a code.
            if not self.options.decimal_char and self.table.dialect.delimiter == ",":
                return self.reread(decimal_char=".").with_numbers(*names)
            notes = (n for n in self.table.notes if n.column == column.name and n.kind.leaves_text)
            cause = next((note.reason(advise=False) for note in notes), "there is text")
            raise self.refusal(
                f"in column {column.header!r}, {cause}. Write plain numbers, such as 15200.00"
            )
        return self

    def refusal(self, cause: str) -> HospitalError:
        return HospitalError(f"{self.where}: {cause}.")
