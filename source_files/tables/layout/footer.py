"""What ends a table and is no record: footnotes, and a total."""

import re
from collections.abc import Sequence

from source_files.tables.layout.header import is_total
from source_files.tables.layout.rows import Line, is_figure, is_value, is_word

_CAPTION = (
    r"(fuentes?|notas?|fontes?|sources?|(foot)?notes?|referencias?|aclaraci[oó]n(es)?|quellen?|bron"
    r"|anmerkung(en)?|hinweis|stand|champ|lecture"
    r"|data (source|from)|last updated?|prepared by|how to cite|n\.?b\.?)"
    r"( ?\d+| \w+)? ?(:|\.-| ?- )|elaboraci[oó]n propia|©|\(c\)opyright|(crown )?copyright\b"
)
_CALL_MARK = r"([*†‡]+|\(\*+\)|[(\[](note )?\w\w?[)\]]|[¹²³⁴-⁹#]|\w[/)]) +\S|[*†‡¹²³]+[^\W\d]"
OPENING = re.compile(rf"\s*(?:(?P<caption>{_CAPTION})|{_CALL_MARK})", re.IGNORECASE)
_HEADING = re.compile(
    r"(foot|explanatory |general )?notes?|notas?|sources?|fuentes?|referencias|legend|key|symbols?"
    r"|special values?:?|fu(ß|ss)noten|[-_=*`]{3,}|.{3,40}:",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"\d\d?\.? *(?=[^\W\d])")
_LEGEND = re.compile(r"[^\w\s]{1,3} +=? ?[^\W\d]|\w{1,3}\.? = |x [a-z]")
_VERBS = re.compile(r"\b(is|are|was|were|may|see|(in|ex)clu[dy]e[sn]?|son|está|voir)\b", re.I)


class Footnotes:
    """Tells notes from records that are mostly blank, by the `labels` of the first records."""

    def __init__(self, width: int, labels: Sequence[str]) -> None:
        self._width = width
        self._has_wordy_labels = any(map(_is_sentence, labels))
        self._has_marked_labels = sum(bool(OPENING.match(label)) for label in labels) > 2
        self._longest_label = max(map(len, labels), default=0)
        self._has_number_labels = sum(map(is_value, labels)) > len(labels) / 2

    def may_be_one(self, line: Line, is_apart: bool) -> bool:
        """Whether the row has too little in it to be surely a record.

        `is_apart`: a blank row, or another such row, is above it.
        """
        first, *others = line.texts
        if first.endswith(":") and len(others) == 1:
            return is_apart and self._width > 2
        opening = OPENING.match(first)
        if any(map(is_figure, others)):
            return False
        if opening and opening["caption"] and (is_apart or len(others) + 1 < self._width):
            return True
        if self._is_one_piece(line):
            return self._width > 1 or is_apart or bool(opening and opening["caption"])
        return len(others) == 1 and is_word(others[0]) and (is_apart or self._width > 3)

    def start_among(self, lines: Sequence[Line]) -> int:
        """Of the last rows, which may all be footnotes, the first that is one."""
        apart = next((index for index, line in enumerate(lines) if line.gap), len(lines))
        for index, line in enumerate(lines):
            if self._is_surely_one(line, index >= apart, is_last=index == len(lines) - 1):
                # Between a blank row and a footnote, it is enough to read like one.
                return next((n for n in range(apart, index) if _reads_as_note(lines[n])), index)
        return len(lines)

    def has_caption(self, line: Line) -> bool:
        opening = OPENING.match(line.texts[0])
        return bool(opening and opening["caption"]) and self._is_one_piece(line)

    def _is_one_piece(self, line: Line) -> bool:
        """In a CSV file, a sentence may be cut up by its own commas."""
        others = line.texts[1:]
        return not others or (len(line.cells) != self._width and not any(map(is_value, others)))

    def _is_surely_one(self, line: Line, is_apart: bool, is_last: bool) -> bool:
        first, text = line.texts[0], line.text
        opening = OPENING.match(text)
        if opening and opening["caption"]:
            return True
        if not self._is_one_piece(line):
            is_number = first.isdigit() and not self._has_number_labels
            is_keyed = not any(map(str.isalnum, first)) or bool(opening)
            return first.endswith(":") or (
                is_apart and (is_keyed or (is_number and _is_sentence(text)))
            )
        if _HEADING.fullmatch(text) and (not is_last or not text[0].isalnum()):
            return True
        if (opening or _LEGEND.match(text)) and not self._has_marked_labels:
            return bool(line.gap) or " " in text  # `*Annex` may be a name
        if self._width == 1 or not _is_sentence(text):
            return False
        is_long = len(text) > self._longest_label
        if self._has_wordy_labels:
            return is_long and (is_apart or text.endswith(".") or bool(_NUMBERED.match(text)))
        return is_apart or text.endswith(".") or (is_long and len(text.split()) > 6)


def _reads_as_note(line: Line) -> bool:
    text = line.text
    return line.filled == 1 and bool(
        text.endswith(".") or _is_sentence(text) or _LEGEND.match(text)
    )


def _is_sentence(text: str) -> bool:
    words = [word for word in text.split() if word[0].isalpha()]
    if text.startswith(("http://", "https://", "www.")) or len(words) > 14:
        return True
    if len(words) < 3 or 2 * sum(word[0].islower() for word in words) < len(words):
        return False
    return len(words) > 4 or text.endswith(".") or bool(_VERBS.search(text))


def ends_in_total(rows: Sequence[list[str]]) -> bool:
    """Whether the last row is `Total` under numbers or dates, or their sum without a label."""
    last = rows[-1]
    if not is_total(last) and not ends_without_label(rows):
        return False
    column = next(n for n, cell in enumerate(last) if cell.strip())
    above = [row[column].strip() for row in rows[:-1] if column < len(row)]
    return any(map(is_value, above[-1:])) if is_total(last) else _adds_up(above, last[column])


def ends_without_label(rows: Sequence[list[str]]) -> bool:
    """Whether the last row has only figures, where the one before has a word ahead of them."""
    before, last = rows[-2], list(map(str.strip, rows[-1]))
    margin = next(n for n, cell in enumerate(last) if cell)
    has_label_above = any(is_word(cell.strip()) for cell in before[:margin])
    return has_label_above and all(map(is_figure, filter(None, last)))


def _adds_up(cells: Sequence[str], total: str) -> bool:
    """Whether the digits add up, which they do whatever the marks if all have as many decimals."""
    *parts, whole = (
        int(digits[:40]) * (-1 if "-" in cell or "(" in cell else 1)
        for cell in (*cells, total)
        if (digits := re.sub("[^0-9]", "", cell))
    )
    return len(parts) > 1 and sum(parts) == whole
