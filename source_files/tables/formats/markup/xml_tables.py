"""The tables in XML: every run of like elements that is not inside another such run."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from source_files.errors import LimitError, MetadataError, UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.json.pages import require_whole
from source_files.tables.formats.markup.parsing import Element, GrowingTree, local_name, text_of
from source_files.tables.formats.typed_records import Fields, read_records
from source_files.tables.notes import NoteKind
from source_files.tables.options import MAX_TABLES, ReadOptions
from source_files.tables.spool import Spool
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

TagPath = tuple[str, ...]

# An element that is still open after this much is taken to hold the records, and not to be one.
_LOOKAHEAD_BYTES = 4 << 20
_MAX_LOOSE_KEYS = 100
_MAX_DEPTH = 100
_ERROR = re.compile(r"errors?|fault|(service)?exception(report)?", re.IGNORECASE)
# Metadata, schemas, styles and pictures repeat elements too.
_NO_DATA = re.compile(
    r"M[DI]_Metadata|metadata|\w*Capabilities|schema|RDF|svg|urlset|sitemapindex|qgis|PAMDataset"
    r"|StyledLayerDescriptor|FC_FeatureCatalogue|ESRI_ItemInformation|ListBucketResult"
)
_OF_XML_ITSELF = ("{http://www.w3.org/2001/XMLSchema", "{http://www.w3.org/XML/1998/namespace}s")
_NAMED_FIELDS = ("field", "column", "col", "cell", "property", "attribute")


class _Run:
    """The records at one path. They wait in scratch, since runs may alternate."""

    def __init__(self, options: ReadOptions) -> None:
        self.chunks: Spool[list[Fields]] = Spool(options.scratch)
        self.repeated: set[str] = set()

    def records(self) -> Iterator[Fields]:
        """A field that repeats in any record is a list in all."""
        for chunk in self.chunks:
            for key in self.repeated:
                for record in chunk:
                    if not isinstance(record.get(key), list | None):
                        record[key] = [record[key]]
            yield from chunk


def read_xml(file: SourceFile, options: ReadOptions) -> Iterator[SourceTable]:
    document = _RecordFinder(file, options)
    if not document.runs:
        raise UnsupportedFormatError(
            f"{file.name}: is XML without records: {document.loose!r:.200}"
        )
    for path, run in document.runs.items():
        part = ".".join(path)
        builder = TableBuilder(f"{file.name}: {part}", options.within(part))
        if skipped := [key for key, value in document.loose.items() if value]:
            builder.note(NoteKind.KEYS_SKIPPED.of(*skipped[:20]))
        table = read_records(run.records(), builder)
        table.notes.extend(require_whole(document.loose, path, document.rows, file.name, options))
        yield table


class _RecordFinder:
    def __init__(self, file: SourceFile, options: ReadOptions) -> None:
        self.runs: dict[TagPath, _Run] = {}
        self.rows = 0
        self.loose: Fields = {}
        """What is in no record."""
        self._name, self._options = file.name, options
        self._holders: dict[TagPath, Element] = {}
        self._tree = tree = GrowingTree(file, options)
        for _ in tree:
            if tree.root is not None and _NO_DATA.fullmatch(name := local_name(tree.root.tag)):
                raise MetadataError(f"{file.name}: is XML of <{name}>, not of records")
            if tree.root is not None and (self.runs or tree.unpruned_bytes >= _LOOKAHEAD_BYTES):
                self._take(tree.root, (), self.loose, is_whole=False)
        if tree.root is not None:
            lone = None if self._holders or self.runs else _lone_record(tree.root)
            self._take(tree.root, (), self.loose, is_whole=True)
            if lone and not self.runs:
                self.loose = {}
                self._add(*lone)

    def _take(self, holder: Element, path: TagPath, loose: Fields, is_whole: bool) -> None:
        """Read and prune what has ended inside an element that is no record."""
        loose.update(_attributes(holder))
        children = [child for child in holder if isinstance(child.tag, str)]
        still_open = None if is_whole or not children else children[-1]
        structured = Counter(local_name(each.tag) for each in children if _is_structured(each))
        records: dict[TagPath, list[Fields]] = {}
        for child in children:
            here = (*path, name := local_name(child.tag))
            repeats = structured[name] > 1 and not _ERROR.fullmatch(name)
            if here in self.runs or (repeats and here not in self._holders):
                if child is not still_open:
                    records.setdefault(here, []).append(_record(child))
            elif child.tag.startswith(_OF_XML_ITSELF):
                pass  # .NET writes its schema before the records.
            elif len(child) and not _ERROR.fullmatch(name):
                is_large = here in self._holders or self._tree.unpruned_bytes >= _LOOKAHEAD_BYTES
                if child is not still_open or is_large:
                    self._take_holder(child, here, loose, is_whole=child is not still_open)
            elif child is not still_open and len(loose) < _MAX_LOOSE_KEYS:
                loose[name] = _value(child)
            if child is not still_open:
                self._tree.prune(child)
        for here, chunk in records.items():
            self._add(here, chunk)

    def _take_holder(self, holder: Element, path: TagPath, loose: Fields, is_whole: bool) -> None:
        if self._holders.setdefault(path, holder) is not holder:
            raise LimitError(
                f"{self._name}: the first <{path[-1]}> is more than {_LOOKAHEAD_BYTES >> 20} MB "
                "from the second, too far to be known for a record"
            )
        if len(self._holders) > MAX_TABLES or len(path) > _MAX_DEPTH:
            raise UnsupportedFormatError(f"{self._name}: is XML of too many kinds for records")
        if not isinstance(loose.get(path[-1]), dict):
            loose[path[-1]] = {}
        self._take(holder, path, loose[path[-1]], is_whole)

    def _add(self, path: TagPath, records: list[Fields]) -> None:
        run = self.runs.setdefault(path, _Run(self._options))
        if len(self.runs) > MAX_TABLES:
            raise LimitError(f"{self._name}: has more than {MAX_TABLES:,} kinds of record")
        run.repeated |= {key for each in records for key in each if type(each[key]) is list}
        run.chunks.append(records, _LOOKAHEAD_BYTES if self.rows else 0)
        self.rows += len(records)


def _is_structured(element: Element) -> bool:
    return bool(len(element) or element.attrib)


def _lone_record(root: Element) -> tuple[TagPath, list[Fields]] | None:
    """The record of a table that has only one, as in `<rows><row>...</row></rows>`."""
    path: TagPath = ()
    element = root
    while len(element) == 1 and _is_structured(element[0]):
        element = element[0]
        path += (local_name(element.tag),)
    is_error = any(_ERROR.fullmatch(local_name(each.tag)) for each in root.iter())
    record = _record(element)
    is_reply = is_error or {"message", "status"} & {key.lower() for key in record}
    return (path, [record]) if path and not is_reply else None


def _record(element: Element) -> Fields:
    """A child that has only text gives a field, and one more for each of its attributes."""
    record = _attributes(element) if element.attrib else {}
    for child in element:
        key = local_name(child.tag)
        attributes = _attributes(child) if child.attrib else None
        if attributes and key in _NAMED_FIELDS and "name" in attributes:
            key = attributes.pop("name")
        if len(child):
            _put(record, key, _value(child))
        elif key:
            if (text := child.text and child.text.strip()) or not attributes:
                _put(record, key, text or None)
            for name, value in attributes.items() if attributes else ():
                _put(record, f"{key}_{name}", value)
    if _has_own_text(element):
        _put(record, "value", text_of(element))
    return record


def _value(element: Element) -> Any:
    """Prose with markup in it, such as `<b>`, is text."""
    is_text = not _is_structured(element) or (len(element) and _has_own_text(element))
    return text_of(element) if is_text else _record(element)


def _has_own_text(element: Element) -> bool:
    texts = [element.text, *[child.tail for child in element]]
    return bool("".join(filter(None, texts)).strip())


def _attributes(element: Element) -> Fields:
    return {name: value for key, value in element.items() if (name := _attribute_name(key))}


@lru_cache(maxsize=1024)
def _attribute_name(key: str) -> str:
    return "" if key.startswith(_OF_XML_ITSELF) else local_name(key)


def _put(record: Fields, key: str, value: Any) -> None:
    if key not in record:
        record[key] = value
    elif isinstance(record[key], list):
        record[key].append(value)
    else:
        record[key] = [record[key], value]
