"""What ends a table and is no record: footnotes, and a total."""

import re
from collections.abc import Sequence

from source_files.tables.layout.headings import Heading
from source_files.tables.layout.rows import Line, is_figure, is_total, is_value, is_word

_CAPTION = (
    r"(fuentes?|notas?|fontes?|sources?|(foot)?notes?|referencias?|aclaraci[oó]n(es)?|quellen?|bron"
    r"|anmerkung(en)?|hinweis|stand|champ|lecture"
    r"|data (source|from)|last updated?|prepared by|how to cite|n\.b\.?|nb(?= ?:))"
    r"(( ?\d+| \w)? ?(:|\.-| ?- )| \w+ ?: *\S)|elaboraci[oó]n propia|©|\(c\)opyright"
    r"|crown copyright|copyright:? *(©|\(c\)|\d{4}|:)"
)
_CALL_MARK = r"([*†‡]+|\(\*+\)|[(\[](note )?\w\w?[)\]]|[¹²³⁴-⁹]) +\S|[*†‡¹²³]+[^\W\d]"
_ITEM_MARK = r"(#|\w[/)]) +\S"  # Labels open so too: `a) Wages`, `# of pupils`.
OPENING = re.compile(
    rf"\s*(?:(?P<caption>{_CAPTION})|{_CALL_MARK}|(?P<item>{_ITEM_MARK}))", re.IGNORECASE
)
_HEADING = re.compile(
    r"(foot|explanatory |general )?notes?|notas?|sources?|fuentes?|referencias|legend|key|symbols?"
    r"|special values?:?|fu(ß|ss)noten|[-_=*`]{3,}|(?P<other>.{3,40}:)",
    re.IGNORECASE,
)
_STAMP = re.compile(
    r"(date )?(last|next) (updated?|release|publication|revised|modified)( on| date)?"
    r"|(publication|release) date|[uú]ltima actualizaci[oó]n|dernière mise à jour",
    re.IGNORECASE,
)
_LEGEND = re.compile(r"[^\w\s]{1,3} +=? ?[^\W\d]|\w{1,3}\.? = |x [a-z]")
_VERBS = re.compile(r"\b(is|are|was|were|may|see|(in|ex)clu[dy]e[sn]?|son|está|voir)\b", re.I)
_LABELS_SEEN = 25
_FEW_ROWS = 4


class Footnotes:
    """Tells notes from records that are mostly blank, by the labels of the first records."""

    def __init__(self, heading: Heading) -> None:
        self._heading = heading
        self._width = heading.width - heading.label_column
        records = (line for line in heading.records[:_LABELS_SEEN] if line.filled > 1)
        self._labels = labels = [
            n.texts[0] for n in records if not heading.measures or any(map(is_value, n.cells[1:]))
        ]
        others = [label for label in labels if not is_total([label])]
        self.has_value_labels = bool(others) and all(map(is_value, others))

    def may_be_one(self, line: Line, is_apart: bool) -> bool:
        """Whether the row has too little in it to be surely a record, or is a total.

        `is_apart`: a blank row, or another such row, is above it.
        """
        first, *others = line.texts
        if self.is_misplaced_total(line.cells):
            return True
        if len(others) == 1 and (first.endswith(":") or _STAMP.fullmatch(first)):
            return (is_apart or self.says_so(line)) and self._width > 2
        if any(map(is_figure, others)):
            return False
        if self.says_so(line) and (is_apart or len(others) + 1 < self._width or not others):
            return True
        if self._is_one_piece(line):
            return self._width > 1 or is_apart
        return len(others) == 1 and is_word(others[0]) and (is_apart or self._width > 3)

    def start_among(self, lines: Sequence[Line]) -> int:
        """Of the last rows, which may all be footnotes, the first that is one."""
        apart = next((index for index, line in enumerate(lines) if line.gap), len(lines))
        # Where nothing but its words sets a row off, those after it must read as notes too.
        records = (n + 1 for n, line in enumerate(lines[:apart]) if self._may_be_record(line))
        start = max(records, default=0)
        for index, line in enumerate(lines[start:], start):
            if self._is_surely_one(line, index >= apart, is_last=index == len(lines) - 1):
                # Between a blank row and a footnote, it is enough to read like one.
                return next((n for n in range(apart, index) if _reads_as_note(lines[n])), index)
        return len(lines)

    def is_misplaced_total(self, cells: list[str]) -> bool:
        """Whether the row is `Total` in a column of numbers or dates, where no record says that."""
        if not self.has_value_labels or self._heading.sample.is_regular:
            return False
        column = self._heading.label_column
        return is_total(cells[column : column + 1]) and any(is_figure(c.strip()) for c in cells)

    def says_so(self, line: Line) -> bool:
        """Whether the row opens as `Source:` and `Last updated` do."""
        opening = OPENING.match(line.texts[0])
        is_stamp = line.filled == 2 and _STAMP.fullmatch(line.texts[0])
        return bool(is_stamp or (opening and opening["caption"]))

    def has_caption(self, line: Line) -> bool:
        is_in_place = line.first_filled <= self._heading.label_column
        return is_in_place and self.says_so(line) and self._is_one_piece(line)

    def in_doubt_among(self, last: Sequence[Line], is_usual: bool) -> Sequence[Line]:
        """Of the last rows that land. `is_usual`: earlier records have only one cell, too."""
        are_odd = not is_usual and len(last) <= _FEW_ROWS
        longest = max(map(len, self._labels), default=0)
        for index, line in enumerate(last):
            stands_out = line.gap or (line.filled == 1 and line.cells[0])
            is_odd = are_odd and stands_out and not line.has_values
            if is_odd or (len(line.text) > longest and _reads_as_note(line)):
                return last[index:] if all(n.filled < self._width for n in last[index:]) else []
        return []

    def totals_among(self, last: Sequence[Line]) -> list[Line]:
        """The one that is called a total, or has figures and no label. Several are a category."""
        totals = [n for n in last if is_total(n.cells) or n.texts[0].lower().startswith("total ")]
        others = [n for n in self._heading.records if last and n.number < last[-1].number]
        if not totals and len(others) > 1 and all(n.cells[0] and n.filled > 1 for n in others):
            return [n for n in last[-1:] if not n.cells[0] and all(map(is_figure, n.texts))]
        namesakes = [
            n for n in others for t in totals if n.texts[0] == t.texts[0] and n.row != t.row
        ]
        return totals if len(totals) == 1 and not namesakes else []

    def _is_one_piece(self, line: Line) -> bool:
        """In a CSV file, a sentence may be cut up by its own commas."""
        others = line.texts[1:]
        return not others or (len(line.cells) != self._width and not any(map(is_value, others)))

    def _may_be_record(self, line: Line) -> bool:
        if not self._heading.sample.is_regular or len(line.cells) != self._heading.width:
            return False
        is_heading = line.filled == 1 and _HEADING.fullmatch(line.text)
        is_note = is_heading or self.says_so(line) or _reads_as_note(line)
        return not line.cells[0] or not (is_note or OPENING.match(line.text))

    def _is_surely_one(self, line: Line, is_apart: bool, is_last: bool) -> bool:
        first, text, labels = line.texts[0], line.text, self._labels
        if self.says_so(line):
            return True
        opening, heading = OPENING.match(text), _HEADING.fullmatch(text)
        is_laid_out = is_apart or not self._heading.sample.is_regular
        fits_table = not is_laid_out and len(line.cells) == self._heading.width
        if not self._is_one_piece(line):
            is_keyed = bool(opening) or not any(map(str.isalnum, first))
            is_numbered = first.isdigit() and not self.has_value_labels and _is_sentence(text)
            return (line.has_key and not fits_table) or (is_apart and (is_keyed or is_numbered))
        if fits_table and (heading["other"] if heading else not opening or opening["item"]):
            return False
        if heading and (not is_last or not text[0].isalnum()):
            return True
        has_marked_labels = sum(bool(OPENING.match(label)) for label in labels) > 2
        if (opening or (is_laid_out and _LEGEND.match(text))) and not has_marked_labels:
            return bool(line.gap) or " " in text  # `*Annex` may be a name
        if is_apart and line.first_filled in self._heading.measures and text.count(" ") > 3:
            return True
        if self._width == 1 or not _is_sentence(text):
            return False
        if text.endswith(".") and is_laid_out:
            is_apart = True
        is_long = len(text) > max(map(len, labels), default=0)
        return is_apart and (is_long or not any(map(_is_sentence, labels)))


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
