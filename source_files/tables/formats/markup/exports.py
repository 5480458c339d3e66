"""What web programs write when they "export to Excel": HTML tables, or Excel 2003's XML."""

import re
from collections.abc import Iterator
from itertools import chain

from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.markup.parsing import Element, GrowingTree, local_name, text_of
from source_files.tables.formats.workbooks.formatting import RAISED
from source_files.tables.formats.workbooks.sheets import read_sheets
from source_files.tables.layout.grid import Grid, read_grid
from source_files.tables.options import MAX_COLUMNS, MAX_TABLES, ReadOptions
from source_files.tables.spool import Spool
from source_files.tables.table import GridRow, SourceTable
from source_files.unpack import SourceFile

_CHUNK_CELLS = 20_000
_CELL_BYTES = 60
_EXCEL = "{urn:schemas-microsoft-com:office:spreadsheet}"

# An export has next to nothing around its tables. A page has links, prose, or a complaint.
_MAX_LINKS = 3
_MAX_PROSE_CHARACTERS = 300
_ROWS_BEYOND_DOUBT = 30
_CONTROLS = (
    ".//input[not(@type) or @type='text' or @type='password' or @type='email'] | .//textarea"
)
_TROUBLE = re.compile(
    r"\b(error|exception|not found|unavailable|forbidden|denied|unauthori[sz]ed|blocked|rejected"
    r"|maintenance|bad gateway|timed? ?out|log ?in|sign ?in|try again|index of|too many requests"
    r"|mantenimiento|no disponible|no encontrad[oa]|denegado|indisponible|erreur|erro|fehler)\b",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_BREAKS = ("br", "p", "div", "li", "td", "th")


class _SpooledGrid:
    """The rows of one table. They wait in scratch, since all its merged cells must be known."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.height = self.width = 0
        self.has_header_cells = False
        self.head: list[str] = []
        self.fractions: set[int] = set()
        self._name = name
        self._merges: dict[tuple[int, int], tuple[int, int]] = {}
        self._covered_until: dict[int, int] = {}
        self._chunks: Spool[list[GridRow]] = Spool(options.scratch)
        self._rows: list[GridRow] = []

    def free_column(self, column: int) -> int:
        """The first from here on that no cell of an earlier row reaches into."""
        while self._covered_until.get(column, 0) > self.height:
            column += 1
        return column

    def place(self, cells: list[str], column: int, text: str, across: int, down: int) -> None:
        """Put a cell in the row that is being made. It reaches `across` and `down` past its own."""
        if column + across >= MAX_COLUMNS:
            raise LimitError(f"{self._name}: has more than {MAX_COLUMNS:,} columns")
        cells += [*[""] * (column - len(cells)), text, *[""] * across]
        if across or down:
            line = self.height + 1
            self._merges[line, column] = line + down, column + across
            if down:
                self._covered_until |= dict.fromkeys(range(column, len(cells)), line + down)

    def add(self, cells: list[str]) -> None:
        self.height += 1
        self.width = max(self.width, len(cells))
        if self.height < _ROWS_BEYOND_DOUBT:
            self.head += cells
        self._rows.append(GridRow(self.height, cells))
        if (size := len(self._rows) * self.width) >= _CHUNK_CELLS:
            self._chunks.append(self._rows, size * _CELL_BYTES)
            self._rows = []

    def as_grid(self, place: str, options: ReadOptions) -> Grid:
        rows = chain(chain.from_iterable(self._chunks), self._rows)
        padded = (GridRow(line, cells + [""] * (self.width - len(cells))) for line, cells in rows)
        merges = {at: (min(last, self.height), end) for at, (last, end) in self._merges.items()}
        builder = TableBuilder(place, options)
        builder.fractions = self.fractions
        return Grid(padded, builder, merges)


def read_html(file: SourceFile, options: ReadOptions) -> Iterator[SourceTable | SourceError]:
    """A page that is anything more than its tables is refused."""
    tree = GrowingTree(file, options, ("tr",), is_html=True)
    grids: dict[Element, _SpooledGrid] = {}
    has_controls = False
    for ended in tree:
        for row in ended:
            table = next(row.iterancestors("table"), None)
            if table is None or (table not in grids and _is_part_of_a_cell(table, grids)):
                continue
            if any(inner in grids for inner in row.iter("table")):
                continue  # It only frames other tables.
            grid = grids.get(table) or _new_grid(grids, table, file, options)
            if grid.height < _ROWS_BEYOND_DOUBT:
                has_controls = has_controls or bool(row.xpath(_CONTROLS))
            _add_html_row(row, grid)
            tree.prune(row)
    found = [g for g in grids.values() if g.height > 1 and (g.width > 1 or g.has_header_cells)]
    if has_controls or not found or not _is_export(tree.root, list(grids.values())):
        raise UnsupportedFormatError(f"{file.name}: is {file.format.description}, not a table")
    for number, grid in enumerate(found, 1):
        part = f"table {number}" if number > 1 else ""
        place = f"{file.name}, {part}" if part else file.name
        yield from read_grid(grid.as_grid(place, options.within(part)))


def _new_grid(
    grids: dict[Element, _SpooledGrid], table: Element, file: SourceFile, options: ReadOptions
) -> _SpooledGrid:
    if len(grids) >= MAX_TABLES:
        raise LimitError(f"{file.name}: holds more than {MAX_TABLES:,} tables")
    return grids.setdefault(table, _SpooledGrid(file.name, options))


def _is_part_of_a_cell(table: Element, grids: dict[Element, _SpooledGrid]) -> bool:
    """Whether a table lays out one value of another table, rather than stands in a frame."""
    for cell in table.iterancestors("td", "th"):
        outer = grids.get(next(cell.iterancestors("table"), None))
        is_among_values = outer and outer.width > 1 and not cell.get("colspan")
        if is_among_values or any(map(text_of, cell.itersiblings(preceding=True))):
            return True
    return False


def _add_html_row(row: Element, grid: _SpooledGrid) -> None:
    cells: list[str] = []
    for cell in row.iter("td", "th") if row.find("td") is None else row.iterchildren("td", "th"):
        text = " ".join((_shown(cell) if len(cell) else cell.text or "").split())
        across, down = (_reach(cell, "colspan"), _reach(cell, "rowspan")) if cell.attrib else (0, 0)
        grid.place(cells, grid.free_column(len(cells)), text, across, down)
    if not grid.height:
        grid.has_header_cells = row.find("td") is None
    grid.add(cells)


def _reach(cell: Element, attribute: str) -> int:
    return max(_number(cell, attribute, namespace="") - 1, 0)


def _shown(element: Element) -> str:
    """A raised `1` after `12` is a footnote's mark, and must not make it 121."""
    if element.tag in ("script", "style", "title") or _HIDDEN.search(element.get("style", "")):
        return ""
    text = "".join([element.text or "", *(_shown(each) + (each.tail or "") for each in element)])
    if element.tag == "sup":
        return text.translate(RAISED)
    return f" {text} " if element.tag in _BREAKS else text


def _is_export(page: Element, grids: list[_SpooledGrid]) -> bool:
    """`page` is what remains without the tables' rows."""
    if len(page.xpath(".//a[@href]")) > _MAX_LINKS or page.xpath(_CONTROLS):
        return False
    title, prose = page.findtext(".//title", ""), " ".join(_shown(page).split())
    if title.startswith("Index of"):
        return False
    if any(grid.height >= _ROWS_BEYOND_DOUBT for grid in grids):
        return True
    # Under a row of headings, `error` is a value. Elsewhere it is what the page has to say.
    remarks = [title, prose, *(" ".join(g.head) for g in grids if not g.has_header_cells)]
    return len(prose) <= _MAX_PROSE_CHARACTERS and not _TROUBLE.search(" ".join(remarks))


def read_excel_xml(file: SourceFile, options: ReadOptions) -> Iterator[SourceTable | SourceError]:
    tree = GrowingTree(file, options, (f"{_EXCEL}Row",))
    grids: dict[Element, _SpooledGrid] = {}
    for ended in tree:
        for row in ended:
            if (sheet := next(row.iterancestors(f"{_EXCEL}Worksheet"), None)) is not None:
                _add_excel_row(row, grids.get(sheet) or _new_grid(grids, sheet, file, options))
            tree.prune(row)
    named = ((sheet.get(f"{_EXCEL}Name", ""), grid) for sheet, grid in grids.items())
    return read_sheets(
        (name, grid.as_grid(f"{file.name}, sheet {name!r}", options.within(name)))
        for name, grid in named
    )


def _add_excel_row(row: Element, grid: _SpooledGrid) -> None:
    """Rows and cells that are left out make the next one state its index."""
    grid.height = max(grid.height, _number(row, "Index") - 1)
    cells: list[str] = []
    for cell in row.iterchildren(f"{_EXCEL}Cell"):
        column = max(_number(cell, "Index") - 1, grid.free_column(len(cells)))
        text, kind = "", ""
        for data in cell:
            if local_name(data.tag) == "Data":
                text, kind = text_of(data), data.get(f"{_EXCEL}Type", "")
        if kind == "Number" and "." in text:
            grid.fractions.add(column)
        elif kind == "Boolean":
            text = "true" if text == "1" else "false"
        elif kind == "DateTime":
            text = text.removesuffix(".000").removesuffix("T00:00:00")
        grid.place(cells, column, text, _number(cell, "MergeAcross"), _number(cell, "MergeDown"))
    grid.add(cells)


def _number(element: Element, attribute: str, namespace: str = _EXCEL) -> int:
    stated = element.get(namespace + attribute, "").strip()
    return int(stated) if stated.isdecimal() and len(stated) < 10 else 0
