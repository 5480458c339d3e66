"""Downloading every page of an API that gives 1,000 rows by default and does not say so."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote

import msgspec

from source_files.download.errors import DownloadError, Failure
from source_files.download.replies import check_size

DEFAULT_ROWS = 1000


class PagedApi(NamedTuple):
    path: re.Pattern[str]
    states_size: re.Pattern[str]
    """A link that asks for a number of rows is downloaded as it is."""
    page_query: str
    order: str = ""
    """Without an order, Socrata's pages may overlap."""

    def page_url(self, url: str, offset: int) -> str:
        link = url.partition("#")[0]
        has_order = re.search(r"\$(order|group|select)=", unquote(link))
        query = self.page_query.format(offset=offset) + ("" if has_order else self.order)
        return f"{link}{'&' if '?' in link else '?'}{query}"


_SOCRATA = PagedApi(
    re.compile(r"/(resource|api/id)/[a-z0-9]{4}-[a-z0-9]{4}(\.(csv|json|geojson))?$"),
    re.compile(r"\$(limit|offset)=|\$query=.*\blimit\b", re.IGNORECASE),
    "$limit=20000&$offset={offset}",
    "&$order=:id",
)
_CMS = PagedApi(
    re.compile(r"/data-api/v1/dataset/[^/]+/data(\.json)?/?$"),
    re.compile(r"(^|&)size=|(^|&)offset=(?!0\b)"),
    "size=5000&offset={offset}",
)


class _Features(msgspec.Struct):
    features: list[msgspec.Raw]


class _Page(NamedTuple):
    """A reply, as its records and what stands before, between and after them."""

    records: list[bytes]
    start: bytes
    separator: bytes = b""
    end: bytes = b""


def paged_api(url: str) -> PagedApi | None:
    path, _, query = url.strip().partition("#")[0].partition("?")
    for api in _SOCRATA, _CMS:
        if api.path.search(path) and not api.states_size.search(unquote(query)):
            return api
    return None


def join_pages(
    api: PagedApi, url: str, fetch: Callable[[str], bytes], destination: Path, max_bytes: int
) -> str:
    """Write the records of all pages as one file, and return its SHA-256."""
    with destination.open("w+b") as out:
        body = fetch(api.page_url(url, 0))
        page = _parsed(body)
        if page is None or len(page.records) < DEFAULT_ROWS:
            out.write(body)
        else:
            _write_pages(api, url, fetch, page, out, max_bytes)
        out.seek(0)
        return hashlib.file_digest(out, "sha256").hexdigest()


def _write_pages(
    api: PagedApi,
    url: str,
    fetch: Callable[[str], bytes],
    first: _Page,
    out: BinaryIO,
    max_bytes: int,
) -> None:
    out.write(first.start + first.separator.join(first.records))
    page, offset = first, len(first.records)
    # A server may give fewer rows than were asked for, but not fewer than its default.
    while len(page.records) >= DEFAULT_ROWS:
        following = _parsed(fetch(api.page_url(url, offset)))
        if following is None or following.start != first.start:
            cause = f"the page after row {offset:,} is not like the first. Try again later"
            raise DownloadError(url, Failure.TRUNCATED, cause)
        if following.records == page.records:
            cause = f"it gives the same {offset:,} rows for every page. Use the dataset's export"
            raise DownloadError(url, Failure.HTTP_ERROR, cause)
        page = following
        out.writelines(first.separator + record for record in page.records)
        check_size(url, out.tell(), max_bytes)
        offset += len(page.records)
    out.write(first.end)


def _parsed(body: bytes) -> _Page | None:
    """None if it is JSON without a list of records, which its reader will explain."""
    try:
        match body.lstrip()[:1]:
            case b"[":
                records = msgspec.json.decode(body, type=list[msgspec.Raw])
                return _Page(list(map(bytes, records)), b"[", b",", b"]")
            case b"{":
                features = msgspec.json.decode(body, type=_Features).features
                start = b'{"type":"FeatureCollection","features":['
                return _Page(list(map(bytes, features)), start, b",", b"]}")
    except msgspec.DecodeError:
        return None
    header, *rows = _csv_rows(body) or [b""]
    return _Page(rows, header)


def _csv_rows(body: bytes) -> list[bytes]:
    """A line end between quotes is part of a cell."""
    rows, lines, quotes = [], [], 0
    for line in body.removesuffix(b"\n").split(b"\n"):
        lines.append(line)
        if (quotes := quotes + line.count(b'"')) % 2 == 0:
            rows.append(b"\n".join(lines) + b"\n")
            lines = []
    return [*rows, b"\n".join(lines)] if lines else rows
