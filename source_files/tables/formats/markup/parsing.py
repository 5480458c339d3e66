"""XML and HTML as a tree that grows a block at a time, and from which its reader prunes."""

from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain
from typing import Any

from lxml import etree

from source_files.decode import declared_encoding, detect_encoding, utf8_blocks
from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.identify import root_name
from source_files.tables.options import MAX_RECORD_BYTES, ReadOptions
from source_files.unpack import SourceFile

Element = Any

_FEED_BYTES = 1 << 17
# Its text would be in a DTD, which is not opened.
_UNDECLARED_ENTITY = [etree.ErrorTypes.WAR_UNDECLARED_ENTITY]


class GrowingTree:
    """Iterating gives the elements named in `tags` that have ended, in a list for each block.

    No entity is expanded, and no DTD or other file is opened.
    """

    def __init__(
        self,
        file: SourceFile,
        options: ReadOptions,
        tags: tuple[str, ...] = (),
        is_html: bool = False,
    ) -> None:
        self._file, self._encoding = file, options.encoding or declared_encoding(file)
        self._tags, self._is_html, self._has_pruned = tags, is_html, False
        self.unpruned_bytes = 0
        self.root: Element = None

    def __iter__(self) -> Iterator[list[Element]]:
        file = self._file
        with closing(utf8_blocks(file, detect_encoding(file, self._encoding))) as blocks:
            first = next(blocks).lstrip()
            parser = self._parser(self._tags or (f"{{*}}{root_name(first)}",))
            for block in chain([first], blocks):
                for start in range(0, len(block), _FEED_BYTES):
                    parser.feed(piece := block[start : start + _FEED_BYTES])
                    self.unpruned_bytes += len(piece)
                    yield self._ended(parser)
        with suppress(etree.XMLSyntaxError):  # It is in the log too.
            parser.close()
        yield self._ended(parser)

    def prune(self, element: Element) -> None:
        """Drop an element that has been read. The last stays, empty: the parser adds after it."""
        self.unpruned_bytes, self._has_pruned = 0, True
        element.clear(keep_tail=True)
        if element.getnext() is not None:
            element.getparent().remove(element)

    def _parser(self, tags: tuple[str, ...]) -> Any:
        settings = {"events": ("start", "end"), "tag": tags, "encoding": "utf-8", "huge_tree": True}
        settings |= {"remove_comments": True, "remove_pis": True, "no_network": True}
        if self._is_html:
            return etree.HTMLPullParser(**settings)
        # Without `recover`, a prefix that ArcGIS forgot to declare would be an error too.
        return etree.XMLPullParser(**settings, resolve_entities=False, recover=True)

    def _ended(self, parser: Any) -> list[Element]:
        name, events = self._file.name, list(parser.read_events())
        if self.root is None and events:
            self.root = events[0][1].getroottree().getroot()
            dtd = self.root.getroottree().docinfo.internalDTD
            if not self._is_html and dtd is not None and dtd.entities():
                raise UnsupportedFormatError(f"{name}: declares XML entities, which are not read")
        if parser.feed_error_log.filter_types([etree.ErrorTypes.ERR_NO_MEMORY]):
            raise MemoryError
        if error := next(iter(parser.feed_error_log.filter_from_fatals()), None):
            # Until a record has been read, this may be any text that opens with a bracket.
            refusal = SourceError if self._has_pruned else UnsupportedFormatError
            markup = "HTML" if self._is_html else "XML"
            raise refusal(
                f"{name}, line {error.line:,}: not valid {markup}: {error.message.strip()}"
            )
        if error := next(iter(parser.feed_error_log.filter_types(_UNDECLARED_ENTITY)), None):
            raise SourceError(f"{name}, line {error.line:,}: {error.message.strip()}")
        if self.unpruned_bytes > MAX_RECORD_BYTES:
            raise LimitError(f"{name}: has a record of more than {MAX_RECORD_BYTES >> 20} MB")
        return [element for event, element in events if event == "end"]


@lru_cache(maxsize=4096)
def local_name(name: Any) -> str:
    """A tag's or an attribute's name without its namespace."""
    return name.rpartition("}")[2].rpartition(":")[2] if isinstance(name, str) else ""


def text_of(element: Element) -> str:
    return ("".join(element.itertext()) if len(element) else element.text or "").strip()
