"""Delimited text row by row: slower than Arrow, but with line numbers, and for any quoting."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from source_files.tables.notes import Note, NoteKind
from source_files.tables.options import MAX_RECORD_BYTES
from source_files.tables.table import GridRow, Reason, SetAside

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))

_TEXT_FORMULA = re.compile(r'^="([^"]*)"$')


class Punctuation(NamedTuple):
    separator: str
    quote: str = '"'
    """Empty if nothing is quoted."""
    escape: str = ""

    @property
    def for_csv_module(self) -> dict[str, Any]:
        return {
            "delimiter": self.separator,
            "quotechar": self.quote or None,
            "quoting": csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            "escapechar": self.escape if self.escape not in ("", self.quote) else None,
        }


def parse_rows(
    text: bytes,
    first_line: int,
    marks: Punctuation,
    warn: Callable[[Note], None],
    is_complete: bool = True,
) -> Generator[GridRow | SetAside, None, tuple[bytes, int]]:
    """Yield the rows of `text`; return what is left of it and the line on which that starts.

    Something is left only if more text follows and the last row is still inside its quotes.
    """
    lines = io.StringIO(text.decode(), newline="").readlines()
    escaped = (
        _with_plain_escapes_doubled(lines, marks) if marks.for_csv_module["escapechar"] else lines
    )
    has_formulas, done = has_text_formulas(text, marks), 0
    while done < len(lines):
        start = done
        remaining = map(escaped.__getitem__, range(start, len(lines)))
        reader = csv.reader(remaining, **marks.for_csv_module, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                end = start + reader.line_num
                if end > done + 1 and _are_records(lines[done:end], marks.separator):
                    swallowed = (end - done - 1, lines[done + 1].strip())
                    note = NoteKind.SWALLOWED_ROWS.of(*swallowed, line=first_line + done)
                    warn(note.fixed_by(quote_char=""))
                if has_formulas:
                    cells = [_TEXT_FORMULA.sub(r"\1", cell) for cell in cells]
                yield GridRow(first_line + done, cells)
                done = end
        except csv.Error:
            end = start + reader.line_num
            if end == len(lines) and not is_complete:
                return "".join(lines[done:]).encode(), first_line + done
            row, used = _loosely_quoted_row(lines, done, first_line + done, marks)
            yield row
            done += used
    return b"", first_line + done


def has_text_formulas(text: bytes, marks: Punctuation) -> bool:
    """Whether a cell is written `="007"`, which keeps a spreadsheet from making it a number."""
    opening = rf'(?:^|[\r\n{re.escape(marks.separator)}])"?="'
    return b'"' in text and b'="' in text and bool(re.search(opening.encode(), text))


def _are_records(lines: list[str], separator: str) -> bool:
    """Whether the lines of one row would each make a row, as between two stray quotes."""
    counts = Counter(line.count(separator) - line.count(separator + " ") for line in lines)
    [(separators, alike)] = counts.most_common(1)
    return separators * alike > 2 and alike >= 0.8 * len(lines)


def _with_plain_escapes_doubled(lines: list[str], marks: Punctuation) -> list[str]:
    """Python would drop the backslash of `C:\\data` and of `\\N`, where it escapes nothing."""
    special = "".join(marks) + "\r\n"
    pair = re.compile(re.escape(marks.escape) + "(.)", re.DOTALL)
    return [pair.sub(lambda m: m[0] if m[1] in special else marks.escape + m[0], n) for n in lines]


def _loosely_quoted_row(
    lines: list[str], start: int, line: int, marks: Punctuation
) -> tuple[GridRow | SetAside, int]:
    """A row that breaks the rules of quoting, and how many lines it takes.

    Spaces may follow a closing quote, and a cell may have quotes that were not doubled. A quote
    that never closes costs its own line only, and does not swallow the rows after it.
    """
    mark, q = re.escape(marks.separator), re.escape(marks.quote or '"')
    end = rf"(?P<end>{mark}|\r\n?|\n|\Z)"
    cell = re.compile(
        rf" *(?:{q}(?P<quoted>[^{q}]*+(?:{q}{q}[^{q}]*+)*+){q} *"
        rf"|{q}(?P<undoubled>(?:[^{q}\r\n]*+{q}[^{q}\r\n{mark}]*+{q})+?[^{q}\r\n]*+){q} *"
        rf"|(?P<bare>(?:[^{q} \r\n{mark}]|{q}[^{q}\r\n{mark}]*+{q})[^\r\n{mark}]*+|)){end}"
    )
    for window in (1, 20, 1000):
        text = "".join(lines[start : start + window])
        cells, position = [], 0
        while match := cell.match(text, position):
            unquoted = (match["quoted"] or "").replace(2 * marks.quote, marks.quote)
            cells.append(match["bare"] or match["undoubled"] or unquoted)
            position = match.end()
            if match["end"] != marks.separator:
                used = io.StringIO(text[:position], newline="").readlines()
                return GridRow(line, cells), len(used)
    return Reason.OPEN_QUOTE.of(GridRow(line, [lines[start].rstrip("\r\n")])), 1
