"""Find the reference tables in what a user names: files, folders and URLs."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.inbox.watch import files_under
from hospital_lakehouse.market.reference.found import Found
from hospital_lakehouse.market.reference.kinds import Family, Kind
from source_files.download.credentials import without_credentials
from source_files.download.request import DownloadPolicy
from source_files.errors import LimitError, UnsupportedFormatError
from source_files.tables.options import ReadOptions
from source_files.unpack import SourceFile, UnpackLimits

MAX_ARCHIVE_BYTES = 256 << 20
"""CMS's zip of all the OPPS addenda is about a tenth of this."""
MAX_FILE_BYTES = 32 << 20
_LIMITS = UnpackLimits(max_bytes=MAX_ARCHIVE_BYTES)


class Recognized(NamedTuple):
    kind: Kind
    found: Found
    source: str
    """The file or URL that holds it."""


class NotRecognizedError(HospitalError):
    """A file holds none of the tables that the command adds."""


def recognize(
    family: Family, source: str, options: ReadOptions, part: str | None, warnings: list[str]
) -> list[Recognized]:
    """A folder may also hold other files, and those are named in `warnings`."""
    if "://" in source:
        return _in_file(family, _download(source, options), options, part, warnings)
    path = Path(source).expanduser()
    if not path.is_dir():
        file = SourceFile(path, without_credentials(path.name), _LIMITS)
        return _in_file(family, file, options, part, warnings)
    recognized: list[Recognized] = []
    for each in sorted(files_under(path)):
        file = SourceFile(each, str(each.relative_to(path)), _LIMITS)
        try:
            recognized += _in_file(family, file, options, part, warnings)
        except (NotRecognizedError, UnsupportedFormatError, LimitError) as error:
            warnings.append(f"{str(error).partition('. ')[0].rstrip('.')}. It was left out.")
    if not recognized:
        raise HospitalError(f"{source}: holds no table that can be added. {_wanted(family)}")
    return recognized


def _download(url: str, options: ReadOptions) -> SourceFile:
    from source_files.download.downloader import Downloader

    assert options.scratch
    path = options.scratch / f"download-{os.urandom(4).hex()}"
    with Downloader(DownloadPolicy(language="en-US,en;q=0.9")) as downloader:
        downloader.download(url, path, max_bytes=MAX_ARCHIVE_BYTES)
    return SourceFile(path, without_credentials(url), _LIMITS)


def _in_file(
    family: Family, file: SourceFile, options: ReadOptions, part: str | None, warnings: list[str]
) -> list[Recognized]:
    tables = [found for found in _tables(file, options) if (part or "") in found.table.part]
    kinds = [next((k for k in family.kinds if k.recognizes(found)), None) for found in tables]
    # CMS's zips and workbooks also hold descriptions and other tables of codes and amounts.
    is_from_cms = any(kind and kind.page for kind in kinds)
    recognized = [
        Recognized(kind, found, file.name)
        for kind, found in zip(kinds, tables, strict=True)
        if kind and (kind.page or not is_from_cms)
    ]
    if not recognized:
        headers = [column.header[:40] for found in tables[:1] for column in found.table.columns]
        raise NotRecognizedError(
            f"{file.name}: holds no table for `hospital {family.command} add`. {_wanted(family)} "
            f"Its columns: {', '.join(headers[:12]) or 'none'}."
        )
    if not is_from_cms:
        unused = (found for kind, found in zip(kinds, tables, strict=True) if not kind)
        warnings += (
            f"{found.where}: is another kind of table, and was left out." for found in unused
        )
    return recognized


def _tables(file: SourceFile, options: ReadOptions) -> Iterator[Found]:
    members = file.contents()
    for member in members:
        try:
            yield from Found.all_in(member, _options_for(member, options))
        except UnsupportedFormatError:  # CMS's zips have a PDF or a README.
            if len(members) == 1:
                raise


def _options_for(file: SourceFile, options: ReadOptions) -> ReadOptions:
    """A file that is over the limit is refused before any of it is parsed."""
    with file.open() as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise LimitError(f"{file.name}: is over the limit of {MAX_FILE_BYTES >> 20} MB")
    # CMS separates the cells of its lab fee schedule's text file with tildes.
    return replace(options, delimiter="~") if b"~HCPCS~" in content else options


def _wanted(family: Family) -> str:
    *others, last = (kind.title for kind in family.kinds)
    return f"Give {', '.join(others)} or {last}."
