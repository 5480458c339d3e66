"""Which character separates the cells of a delimited file."""

import re
from collections import Counter
from itertools import islice

import msgspec

SAMPLE_BYTES = 1 << 18
SEPARATORS = (";", "\t", ",", "|")

_SAMPLE_LINES = 100
_STATED = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(\r\n?|\n)', re.IGNORECASE)
_QUOTED_OR_LINE_END = re.compile(
    rb"""(?<![^,;\t|\r\n]) [ ]* "[^"]*+ (?:""[^"]*+)*+ "?
    | (?: (?<![^\r\n]) [^"\r\n]*+ )? ([\r\n]+)  # a line without quotes is passed in one step""",
    re.VERBOSE,
)
# The header that R's `write.table` writes.
_QUOTED_BETWEEN_SPACES = re.compile(rb'"[^"\r\n]+"( "[^"\r\n]+")+[\r\n]')
_DECIMAL_COMMA = re.compile(r"-?[\d.]*\d,\d+")


class Separator(msgspec.Struct, frozen=True):
    character: str
    skip_bytes: int = 0
    """The length of Excel's `sep=;` line, if the file opens with one. It is not a row."""


def find_separator(head: bytes) -> Separator:
    """The separator of the file whose first `SAMPLE_BYTES`, as UTF-8, are `head`.

    It is the one that splits the most lines, and the most evenly. So titles, decimal commas and
    column names like `code|1|type` do not mislead it.
    """
    if stated := _STATED.match(head):
        return Separator(stated[1].decode(), stated.end())
    if _QUOTED_BETWEEN_SPACES.match(head):
        return Separator(" ")
    lines = _lines_without_quoted_text(head[:SAMPLE_BYTES])
    text = "".join(lines)
    best, *rivals = [separator for separator in SEPARATORS if separator in text] or [","]
    if rivals:
        best = max(best, *rivals, key=lambda separator: _merit(separator, lines))
    if _is_one_column(best, lines):
        unused = (s for s in SEPARATORS if s not in text)
        return Separator(next(unused, best))
    return Separator(best)


def _lines_without_quoted_text(head: bytes) -> list[str]:
    if b'"' not in head:
        filled = filter(bytes.strip, head.splitlines())
        return [line.decode("latin-1") for line in islice(filled, _SAMPLE_LINES)]
    lines, line, start = [], b"", 0
    for match in _QUOTED_OR_LINE_END.finditer(head):
        line += head[start : match.start(1 if match[1] else 0)]
        start = match.end()
        if not match[1]:
            line += b"_"
            continue
        lines.append(line)
        line = b""
        if len(lines) == _SAMPLE_LINES:
            break
    else:
        lines.append(line + head[start:])
    return [line.decode("latin-1") for line in lines if line.strip()]


def _merit(separator: str, lines: list[str]) -> tuple[int, bool, int]:
    split = [line for line in lines if separator in line]
    if not split:
        return 0, False, 0
    evenly_split = max(Counter(line.count(separator) for line in split).values())
    first = _DECIMAL_COMMA.sub("0", split[0][:1000]).rstrip(separator)
    return len(split) + evenly_split, separator != "|", first.count(separator)


def _is_one_column(separator: str, lines: list[str]) -> bool:
    """Whether `separator` is only punctuation inside the values under a lone header."""
    split = [number for number, line in enumerate(lines) if separator in line]
    if not split or split[0] == 0:
        return False
    if separator == "," and all(_DECIMAL_COMMA.fullmatch(lines[n].strip()) for n in split):
        return True
    is_prose = all(lines[n].count(separator) == lines[n].count(separator + " ") for n in split)
    # `Acme, Inc.` on every line is one column too, if no figure follows the comma.
    are_names = (
        separator == ","
        and split[0] == 1
        and not re.search(r", [-\d.]+(,|$)", "\n".join(lines), re.M)
    )
    return len(split) == 1 or (is_prose and (are_names or len(split) < len(lines) - split[0]))
