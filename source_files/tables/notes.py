"""What a reader has to say about a table, as data. The sentence is made last."""

from collections.abc import Callable
from enum import Enum, StrEnum
from typing import NamedTuple

_LONGEST_VALUE = 200


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    """The table may not be what its user wants, and there is something to do about it."""


INFO, WARNING = Severity
_TEXT = "stays text: "


class NoteKind(Enum):
    """A severity, a sentence, and the reading option that settles the matter.

    In a sentence, `{0}` is the note's first value, and `{all}` is all of them in quotes. Any
    advice follows the first semicolon.
    """

    # The file
    ENCODING = INFO, "the text was read as {0}"
    PUNCTUATION = INFO, "cells were read as {0}"
    BACKSLASH_QUOTES = (
        WARNING,
        "{0!r} seems to escape a quote with a backslash, which was kept; set {setting} to '\\'",
        "escape_char",
    )
    OTHER_DELIMITER = (
        WARNING,
        "the file was read as one column; if {0!r} separates its cells, set {setting}",
        "delimiter",
    )
    NUL_REMOVED = INFO, "NUL characters were removed"
    PADDING_REMOVED = INFO, "white space around values was removed"
    KEYS_SKIPPED = INFO, "keys outside the list were skipped: {all}"
    ONE_PAGE = INFO, "this is one page of more: {0}"
    NO_COORDINATE_SYSTEM = INFO, "no {0} states the coordinate system, so coordinates are as stored"
    UNREAD_GEOMETRY = (
        WARNING,
        "geometries that GeoJSON cannot hold, such as curves, landed as hexadecimal under `wkb`, "
        "in the file's own coordinates",
    )
    LINKS_NOT_FOLLOWED = INFO, "its network links to other files were not followed"
    VIEWS_SKIPPED = INFO, "views and virtual tables were not read: {all}"
    MEMO_FIELDS = WARNING, "the memo fields {all} hold only positions in a memo file, not its text"
    UNSAVED_FORMULAS = (
        WARNING,
        "formulas with no saved result are NULL: {0}, first in cell {1}; "
        "open the workbook in a spreadsheet program and save it",
    )

    # Its layout
    NO_HEADER = (
        WARNING,
        "{0!r} is data, so the columns have no headers; set {setting} if they have",
        "header_rows",
    )
    SHORT_HEADER = (
        WARNING,
        "the header names {0} of {1} columns, and was taken to name the {2}; {setting} names all",
        "field_names",
    )
    RECORDS_ABOVE = (
        WARNING,
        "rows that may be records were set aside above the header, first {0!r}; "
        "set {setting} if they belong to the table",
        "header_rows",
    )
    HEADER_IN_DOUBT = (
        WARNING,
        "{0!r} was taken for the header, but leaves columns unnamed; set {setting} if it is not",
        "header_rows",
    )
    OTHER_TABLE = (
        WARNING,
        "{0!r} landed as a row, but may head another table; set {setting} to leave that table "
        "out, or keep_all_rows if it is a record",
        "footer_rows",
    )
    SIDE_BY_SIDE = (
        WARNING,
        "{0!r} may open another table, whose rows are not those beside it; "
        "set {setting} to true to land them apart, or to false",
        "side_by_side",
    )
    SET_ASIDE = INFO, "{1!r} {0} (such rows set aside: {2})"
    LONG_ROWS = (
        WARNING,
        "{1!r} {0} (such rows set aside: {2}); if there are more columns, {setting} names them",
        "field_names",
    )
    OPEN_QUOTES = (
        WARNING,
        "{1!r} {0} (such rows set aside: {2}); if nothing is quoted, set {setting} to ''",
        "quote_char",
    )
    SHORT_ROWS = INFO, "rows shorter than the header end in NULLs: {0}, of which this is the first"
    TOTAL_LANDED = (
        WARNING,
        "landed, but looks like a total, which a sum would count twice; "
        "set {setting} to {0} to leave it out, or keep_all_rows to keep it",
        "footer_rows",
    )
    UNLABELLED_BLOCKS = (
        WARNING,
        "the blocks {all} landed as one table; set {setting} to keep each row's block in a column",
        "section_column",
    )
    MERGED_FIGURE = INFO, "{0!r} is merged over several rows, and stands only on the first"
    FILLED_DOWN = INFO, "has the label above in each blank cell", "fill_down"
    SPARSE_LABELS = (
        WARNING,
        "is blank under {0!r}; if that label holds for those rows, set {setting}",
        "fill_down",
    )

    # Its columns' names
    REPEATED_HEADER = (
        WARNING,
        "is numbered by position, as the header {0!r} repeats; {setting} gives it a name",
        "field_names",
    )
    NAME_REUSED = WARNING, "is now {0!r}, and was {1!r}; {setting} gives it a name", "field_names"
    NO_SUCH_COLUMN = WARNING, "the reading options name columns that are not there: {all}"
    SURPLUS = INFO, "{0} columns that do not fit are in {1}"

    # Their types
    NULL_MARKERS = INFO, "has NULL for {all}", "missing_values"
    NULL_OR_ZERO = (
        WARNING,
        "has NULL for {all}, which may mean zero; list it in {setting} if NULL is right, "
        "or make that list empty to keep it as text",
        "missing_values",
    )
    UNIT_DROPPED = INFO, "is in {0}; the sign was dropped"
    FLAGS_DROPPED = INFO, "lost what stood around its numbers, as in {0!r}", "bare_number"
    BRACKETS_NEGATIVE = INFO, "has negative numbers for those in brackets"
    DAY_NUMBERS = (
        WARNING,
        "is numbers such as {0!r}, which may be a spreadsheet's dates; {setting} can say date",
        "field_types",
    )
    READ_AS = INFO, "was read as {0}, going by {1}"
    AGAINST_STATED_MARK = (
        WARNING,
        "was read with {1!r} for decimals, as {0!r} shows, whatever {setting} says",
        "decimal_char",
    )
    CODE = INFO, _TEXT + "{0!r} is a code, and would change as a number", "field_types"
    SPACED_DIGITS = (
        INFO,
        _TEXT + "its digits are always spaced alike, as in codes and telephone numbers: {0!r}",
        "group_char",
    )
    MIXED = INFO, _TEXT + "{1!r} is not a {0}"
    DOTTED_CODES = (
        WARNING,
        _TEXT + "{0!r} may be a code, and would change as a number; {setting} can make it one",
        "field_types",
    )
    NOT_A_NUMBER = (
        WARNING,
        _TEXT + "{0!r} is not a number; if no value is meant, set {setting} to {all}",
        "missing_values",
    )
    NOT_A_DATE = (
        WARNING,
        _TEXT + "{0!r} is not a date; if no value is meant, set {setting} to {all}",
        "missing_values",
    )
    FLAGGED_NUMBERS = (
        WARNING,
        _TEXT + "{0!r} is not a number; to drop such flags and units, set {setting} to false",
        "bare_number",
    )
    BRACKETS_IN_DOUBT = (
        WARNING,
        _TEXT + "{0!r} may not be negative; to drop the brackets, set {setting} to false",
        "bare_number",
    )
    MARK_IN_DOUBT = (
        WARNING,
        _TEXT + "nothing tells whether {0!r} has decimals or thousands; set {setting}",
        "decimal_char",
    )
    MIXED_MARKS = WARNING, _TEXT + "its numbers mix decimal points and decimal commas: {all}"
    MIXED_UNITS = (
        WARNING,
        _TEXT + "it mixes currencies or units: {all}; to drop them, set {setting} to false",
        "bare_number",
    )
    ORDER_IN_DOUBT = (
        WARNING,
        _TEXT + "{0!r} may have the day or the month first; set {setting}",
        "date_order",
    )
    MAY_BE_MONTHS = (
        WARNING,
        _TEXT + "read as {1}, dates like {0!r} all fall on 1 to 12 January of several years, "
        "so they may be months written the other way round; set {setting}",
        "date_format",
    )
    NO_CENTURY = (
        WARNING,
        _TEXT + "{0!r} does not say its century; set {setting}, as in {1!r}",
        "date_format",
    )
    MIXED_ORDERS = WARNING, _TEXT + "{0!r} has day and month in another order than earlier dates"
    MIXED_ZONES = WARNING, _TEXT + "only some of its values have a time zone: {all}"

    def __init__(self, severity: Severity, sentence: str, setting: str = "") -> None:
        self.severity, self.sentence, self.setting = severity, sentence, setting
        self.without_advice = sentence.partition("; ")[0]
        self.leaves_text = sentence.startswith(_TEXT)

    def of(self, *values: object, column: str = "", line: int | None = None) -> "Note":
        texts = (f"{value:,}" if isinstance(value, int) else str(value) for value in values)
        return Note(self, tuple(t.replace("\0", "")[:_LONGEST_VALUE] for t in texts), column, line)


class Note(NamedTuple):
    kind: NoteKind
    values: tuple[str, ...] = ()
    column: str = ""
    line: int | None = None

    @property
    def severity(self) -> Severity:
        return self.kind.severity

    @property
    def setting(self) -> str:
        return self.kind.setting

    def sentence(self, spell_setting: Callable[[str], str] = str, *, advise: bool = True) -> str:
        """`spell_setting` gives a reading option's name as the user would type it."""
        text = (self.kind.sentence if advise else self.kind.without_advice).format(
            *self.values, all=", ".join(map(repr, self.values)), setting=spell_setting(self.setting)
        )
        line = "" if self.line is None else f"line {self.line}: "
        return f"{line}column {self.column} {text}" if self.column else line + text

    def __str__(self) -> str:
        return self.sentence()
