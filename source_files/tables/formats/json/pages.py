"""Whether an API's reply says that it holds only some of the records."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from source_files.errors import SourceError
from source_files.tables.notes import Note, NoteKind
from source_files.tables.options import Dialect

# Keys in lower case, without punctuation.
_TOTAL = re.compile(
    r"(odata)?(total|count)|total(count|results?|records?|rows|items|elements|features|hits|size)"
    r"|(records?|results?)(total|count)|nhits|numbermatched|numfound"
)
_PAGES = re.compile(r"(total|num)?pages|pagecount|lastpage")
_NEXT = re.compile(r"(odata)?next(link|url|page(url|token)?|cursor|recordsurl|offset)?")
_MORE = re.compile(r"exceededtransferlimit|has(more|next)(page|results)?|(is)?truncated")
_ENVELOPE = re.compile(r"meta(data)?|pagination|paging|page(info)?|links|info|properties|resultset")


def require_whole(
    reply: Mapping[str, Any], path: Sequence[str], rows: int, name: str, dialect: Dialect
) -> list[Note]:
    """Refuse one page of more or, if that is allowed, return the note that says so."""
    if not (sign := _sign_of_more(reply, path, rows)):
        return []
    if not dialect.allow_partial:
        raise SourceError(
            f"{name}: is one page of a longer reply: {sign}. Use a link to the whole table, or "
            "set allow_partial to land this page"
        )
    return [NoteKind.ONE_PAGE.of(sign)]


def _sign_of_more(reply: Mapping[str, Any], path: Sequence[str], rows: int) -> str:
    """What in the reply shows that there are more than the `rows` at `path`, if anything does."""
    members = [
        (re.sub(r"[\W_]", "", key.lower()), key, value) for key, value in _around(reply, path)
    ]
    totals = {key: n for name, key, v in members if _TOTAL.fullmatch(name) and (n := _count(v))}
    for name, key, value in members:
        if _MORE.fullmatch(name) and (value is True or value == "true"):
            return f"{key} is true"
        if totals.get(key, 0) > rows:
            return f"it has {rows:,} records, and {key} is {totals[key]:,}"
        if _PAGES.fullmatch(name) and _count(value) > 1:
            return f"{key} is {value}"
    # CKAN links to a next page even from the last. `count` may be that of the page alone.
    if any("total" in key.lower() or "matched" in key.lower() for key in totals):
        return ""
    links = (key for name, key, value in members if _NEXT.fullmatch(name) and value)
    return next((f"it has a {key} link" for key in links), "")


def _around(members: Mapping[str, Any], path: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """The members of the objects that hold the list, and of their parts about paging."""
    for key, value in members.items():
        yield key, value
        is_envelope = _ENVELOPE.fullmatch(key.lower().strip("_"))
        if isinstance(value, dict) and (is_envelope or [key] == path[:1]):
            yield from _around(value, path[1:])
        elif isinstance(value, list) and is_envelope:
            links = (link for link in value if isinstance(link, dict))
            yield from ((str(link.get("rel")), link.get("href")) for link in links)


def _count(value: Any) -> int:
    value = value.get("value") if isinstance(value, dict) else value
    return int(value) if re.fullmatch(r"[0-9]{1,18}", str(value)) else 0
