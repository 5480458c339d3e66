"""A CSV of publishers, as people keep one in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.publishers import Publisher, checked_publisher
from hospital_lakehouse.market.directory.ccns import as_ccn, hospital_of
from source_files.decode import detect_encoding, open_utf8
from source_files.identify import Format
from source_files.separator import SAMPLE_BYTES, find_separator
from source_files.unpack import SourceFile

MAX_LIST_BYTES = 32 << 20

# Each field and its headings, without case, spaces or punctuation. The first one present counts.
HEADINGS = {
    "id": ("publisherid", "id", "publisher", "hospitalid"),
    "url": ("mrfurl", "url", "fileurl", "link"),
    "name": ("name", "hospitalname", "locationname", "hospital"),
    "ccn": ("ccn", "facilityid"),
    "encoding": ("encoding",),
    "max_rejected": ("maxrejected",),
}
_SHARE = re.compile(r"(\d*[.,]?\d+(?:e-?\d{1,2})?)\s*(%?)", re.IGNORECASE)

NumberedRow = tuple[int, list[str]]


class PublisherList(NamedTuple):
    publishers: dict[str, Publisher]
    lines_without_url: list[int]
    """These were passed over: totals, notes, and hospitals whose file is yet to be found."""


def read_publishers(path: Path) -> PublisherList:
    """All of the list's publishers, or an error that names the first wrong line."""
    rows = _rows(path)
    header, columns = _find_header(path, rows)
    publishers: dict[str, Publisher] = {}
    lines_without_url = []
    for line, cells in rows:
        if cells[: len(header)] == header or cells[0].startswith("#"):
            continue
        stated = {field: cells[at] for field, at in columns.items() if any(cells[at : at + 1])}
        if "url" not in stated and not any("://" in cell for cell in cells):
            lines_without_url.append(line)
            continue
        try:
            if any(cells[len(header) :]):
                raise ValueError("the row has more cells than the header has columns")
            publisher_id, publisher = _publisher(stated)
            if publishers.setdefault(publisher_id, publisher) != publisher:
                raise ValueError(f"{publisher_id} is listed twice, with different values")
        except (ValueError, HospitalError) as error:
            raise HospitalError(f"{path}, line {line}: {str(error).rstrip('.')}.") from error
    if not publishers:
        raise HospitalError(f"{path} has a header, but lists no URL.")
    return PublisherList(publishers, lines_without_url)


def stated_ccns(text: str) -> str:
    """One or more CCNs, as a publisher records them. A unit's stands for its hospital's."""
    ccns = [as_ccn(each) for each in re.split(r"[,; ]+", text.strip())]
    if None in ccns:
        raise ValueError(f"a CCN has six digits or letters, as in 050454, not {text[:40]!r}")
    return ",".join(dict.fromkeys(hospital_of(ccn) for ccn in ccns if ccn))


def _rows(path: Path) -> Iterator[NumberedRow]:
    """The rows that hold anything, trimmed, each with its line number."""
    file = SourceFile(path, str(path))
    if file.format is not Format.DELIMITED:
        raise HospitalError(f"{path} is {file.format.description}, not a CSV of publishers.")
    if path.stat().st_size > MAX_LIST_BYTES:
        raise HospitalError(f"{path} is over the limit of {MAX_LIST_BYTES >> 20} MB for a list.")
    with open_utf8(file, detect_encoding(file)) as stream:
        content = stream.read()
    separator = find_separator(content[:SAMPLE_BYTES])
    lines = io.StringIO(content.decode().rstrip("\x1a"), newline="")
    reader = csv.reader(lines, delimiter=separator.character, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise HospitalError(f"{path}, line {reader.line_num}: {error}.") from error


def _find_header(path: Path, rows: Iterator[NumberedRow]) -> tuple[list[str], dict[str, int]]:
    for _, cells in rows:
        headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
        columns = {
            field: headings.index(present[0])
            for field, spellings in HEADINGS.items()
            if (present := [spelling for spelling in spellings if spelling in headings])
        }
        if {"id", "url"} <= columns.keys():
            return cells, columns
    raise HospitalError(
        f"{path} has no header with the columns id and url. It may also have name, ccn, encoding "
        "and max_rejected."
    )


def _publisher(stated: dict[str, str]) -> tuple[str, Publisher]:
    # Every later row would otherwise become part of this cell.
    if any("://" in value and len(value.splitlines()) > 1 for value in stated.values()):
        raise ValueError("a quotation mark is not closed, or a URL runs over several lines")
    if empty := {"id", "url"} - stated.keys():
        raise ValueError(f"the row's {min(empty)} column is empty")
    share = _share(stated["max_rejected"]) if "max_rejected" in stated else None
    name = " ".join(stated.get("name", "").split()) or None
    return checked_publisher(stated["id"]), Publisher(
        name=name,
        ccn=stated_ccns(stated["ccn"]) if "ccn" in stated else None,
        url=stated["url"],
        encoding=stated.get("encoding"),
        max_rejected=share,
    )


def _share(text: str) -> float:
    """No share is over 1, so a comma in one can only be a decimal comma."""
    if not (number := _SHARE.fullmatch(text)):
        raise ValueError(f"max_rejected is a share such as 0.01 or 1%, not {text!r}")
    return float(Decimal(number[1].replace(",", ".")) / (100 if number[2] else 1))
