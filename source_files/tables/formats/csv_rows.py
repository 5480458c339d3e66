"""Delimited text row by row: slower than Arrow, but with line numbers, and for any quoting."""

import csv
import io
import re
from collections.abc import Generator

from source_files.tables.limits import MAX_RECORD_BYTES
from source_files.tables.table import Reason, Row, SetAside

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))

_QUOTED = r'[^"]*+(?:""[^"]*+)*+'


def parse_rows(
    text: str, first_line: int, separator: str, is_complete: bool = True
) -> Generator[Row | SetAside, None, tuple[str, int]]:
    """Yield the rows of `text`; return what is left of it and the line on which that starts.

    Something is left only if more text follows and the last row is still inside its quotes.
    """
    lines = io.StringIO(text, newline="").readlines()
    done = 0
    while done < len(lines):
        start = done
        remaining = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(remaining, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield Row(first_line + done, cells)
                done = start + reader.line_num
        except csv.Error:
            end = start + reader.line_num
            if end == len(lines) and not is_complete:
                return "".join(lines[done:]), first_line + done
            row, used = _loosely_quoted_row(lines, done, first_line + done, separator)
            yield row
            done += used
    return "", first_line + done


def _loosely_quoted_row(
    lines: list[str], start: int, line: int, separator: str
) -> tuple[Row | SetAside, int]:
    """A row that breaks the rules of quoting, and how many lines it takes.

    Spaces may follow a closing quote, and a cell may have quotes that were not doubled. A quote
    that never closes costs its own line only, and does not swallow the rows after it.
    """
    mark = re.escape(separator)
    end = rf"(?P<end>{mark}|\r\n?|\n|\Z)"
    cell = re.compile(
        rf' *(?:"(?P<quoted>{_QUOTED})" *'
        rf'|"(?P<undoubled>(?:[^"\r\n]*+"[^"\r\n{mark}]*+")+?[^"\r\n]*+)" *'
        rf'|(?P<bare>(?:[^" \r\n{mark}]|"[^"\r\n{mark}]*+")[^\r\n{mark}]*+|)){end}'
    )
    for window in (1, 20, 1000):
        text = "".join(lines[start : start + window])
        cells, position = [], 0
        while match := cell.match(text, position):
            cells.append(match["bare"] or match["undoubled"] or _unquoted(match["quoted"]))
            position = match.end()
            if match["end"] != separator:
                return Row(line, cells), len(io.StringIO(text[:position], newline="").readlines())
    return Reason.OPEN_QUOTE.of(Row(line, [lines[start].rstrip("\r\n")])), 1


def _unquoted(text: str | None) -> str:
    return (text or "").replace('""', '"')
