"""What a reader has to say about a table, as data. The sentence is made last."""

import json
import re
from collections.abc import Callable, Iterable
from enum import Enum, StrEnum
from typing import Any, NamedTuple

_LONGEST_VALUE = 200
_COLUMNS_NAMED = 3
_TEXT = "stays text: "


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    """The table may not be what its user wants, and there is something to do about it."""


def _info(sentence: str, setting: str = "") -> tuple[Severity, str, str]:
    return Severity.INFO, sentence, setting


def _warning(sentence: str) -> tuple[Severity, str, str]:
    named = re.search(r"\{(?!all\})([a-z_]+)\}", sentence)
    return Severity.WARNING, sentence, named[1] if named else ""


class NoteKind(Enum):
    """A severity, a sentence, and the reading option that settles the matter.

    In a sentence, `{0}` is the note's first value, `{all}` is all of them in quotes, and any other
    name is that option. Any advice follows the first semicolon.
    """

    # The file
    ENCODING = _info("the text was read as {0}")
    PUNCTUATION = _info("cells were read as {0}")
    BACKSLASH_QUOTES = _warning(
        "{0!r} seems to escape a quote with a backslash, which was kept; set {escape_char} to '\\'"
    )
    OTHER_DELIMITER = _warning(
        "the file was read as one column; if {0!r} separates its cells, set {delimiter}"
    )
    NUL_REMOVED = _info("NUL characters were removed")
    PADDING_REMOVED = _info("white space around values was removed")
    KEYS_SKIPPED = _info("keys outside the list were skipped: {all}")
    ONE_PAGE = _info("this is one page of more: {0}")
    NO_COORDINATE_SYSTEM = _info(
        "no {0} states the coordinate system, so coordinates are as stored"
    )
    UNREAD_GEOMETRY = _warning(
        "geometries that GeoJSON cannot hold, such as curves, landed as hexadecimal under `wkb`, "
        "in the file's own coordinates"
    )
    LINKS_NOT_FOLLOWED = _info("its network links to other files were not followed")
    VIEWS_SKIPPED = _info("views and virtual tables were not read: {all}")
    MEMO_FIELDS = _warning("the memo fields {all} hold only positions in a memo file, not its text")
    UNSAVED_FORMULAS = _warning(
        "formulas with no saved result are NULL: {0}, first in cell {1}; "
        "open the workbook in a spreadsheet program and save it"
    )

    # Its layout
    NO_HEADER = _warning(
        "{0!r} is data, so the columns have no headers; set {header_rows} if they have"
    )
    SHORT_HEADER = _warning(
        "the header names {0} of {1} columns, and was taken to name the {2}; "
        "{field_names} names all"
    )
    RECORDS_ABOVE = _warning(
        "rows that may be records were set aside above the header, first {0!r}; "
        "set {header_rows} if they belong to the table"
    )
    HEADER_IN_DOUBT = _warning(
        "{0!r} was taken for the header, but leaves columns unnamed; set {header_rows} if it is not"
    )
    STRAY_HEADING = _warning(
        "{0!r} was not taken for part of the header, but may be; "
        "set {header_rows} to the header's lines, with or without it"
    )
    UNNAMED_FIGURES = _warning(
        "columns of figures have no header: {0}, first {1}; {field_names} names them"
    )
    ONLY_FOOTNOTES = _warning(
        "every row was taken for a footnote, first {0!r}; set {keep_all_rows} if they are records"
    )
    OTHER_TABLE = _warning(
        "{0!r} landed as a row, but may head another table; set {footer_rows} to leave that table "
        "out, or keep_all_rows if it is a record"
    )
    SIDE_BY_SIDE = _warning(
        "{0!r} may open another table, whose rows are not those beside it; "
        "set {side_by_side} to true to land them apart, or to false"
    )
    SET_ASIDE = _info("{1!r} {0} (such rows set aside: {2})")
    LONG_ROWS = _warning(
        "{1!r} {0} (such rows set aside: {2}); if there are more columns, {field_names} names them"
    )
    OPEN_QUOTES = _warning(
        "{1!r} {0} (such rows set aside: {2}); if nothing is quoted, set {quote_char} to ''"
    )
    SHORT_ROWS = _info("rows shorter than the header end in NULLs: {0}, of which this is the first")
    TOTAL_LANDED = _warning(
        "landed, but looks like a total, which a sum would count twice; "
        "set {footer_rows} to {0} to leave it out, or keep_all_rows to keep it"
    )
    UNLABELLED_BLOCKS = _warning(
        "the blocks {all} landed as one table; "
        "set {section_column} to keep each row's block in a column"
    )
    MERGED_FIGURE = _info("{0!r} is merged over several rows, and stands only on the first")
    FILLED_DOWN = _info("has the label above in each blank cell", "fill_down")
    SPARSE_LABELS = _warning(
        "is blank under {0!r}; if that label holds for those rows, set {fill_down}"
    )

    # Its columns' names
    REPEATED_HEADER = _warning(
        "is numbered by position, as the header {0!r} repeats; {field_names} gives it a name"
    )
    NAME_REUSED = _warning("is now {0!r}, and was {1!r}; {field_names} gives it a name")
    NO_SUCH_COLUMN = _warning("the reading options name columns that are not there: {all}")
    SURPLUS = _info("{0} columns that do not fit are in {1}")

    # Their types
    NULL_MARKERS = _info("has NULL for {all}", "missing_values")
    NULL_OR_ZERO = _warning(
        "has NULL for {all}, which may mean zero; list it in {missing_values} if NULL is right, "
        "or make that list empty to keep it as text"
    )
    UNIT_DROPPED = _info("is in {0}; the sign was dropped")
    FLAGS_DROPPED = _info("lost what stood around its numbers, as in {0!r}", "bare_number")
    BRACKETS_NEGATIVE = _info("has negative numbers for those in brackets")
    DAY_NUMBERS = _warning(
        "is numbers such as {0!r}, which may be a spreadsheet's dates; {field_types} can say date"
    )
    READ_AS = _info("was read as {0}, going by {1}")
    AGAINST_STATED_MARK = _warning(
        "was read with {1!r} for decimals, as {0!r} shows, whatever {decimal_char} says"
    )
    CODE = _info(_TEXT + "{0!r} is a code, and would change as a number", "field_types")
    SPACED_DIGITS = _info(
        _TEXT + "its digits are always spaced alike, as in codes and telephone numbers: {0!r}",
        "group_char",
    )
    MIXED = _info(_TEXT + "{1!r} is not a {0}")
    DOTTED_CODES = _warning(
        _TEXT + "{0!r} may be a code, and would change as a number; {field_types} can make it one"
    )
    NOT_A_NUMBER = _warning(
        _TEXT + "{0!r} is not a number; if no value is meant, set {missing_values} to {all}"
    )
    NOT_A_DATE = _warning(
        _TEXT + "{0!r} is not a date; if no value is meant, set {missing_values} to {all}"
    )
    FLAGGED_NUMBERS = _warning(
        _TEXT + "{0!r} is not a number; to drop such flags and units, set {bare_number} to false"
    )
    BRACKETS_IN_DOUBT = _warning(
        _TEXT + "{0!r} may not be negative; to drop the brackets, set {bare_number} to false"
    )
    MARK_IN_DOUBT = _warning(
        _TEXT + "nothing tells whether {0!r} has decimals or thousands; set {decimal_char}"
    )
    MIXED_MARKS = _warning(_TEXT + "its numbers mix decimal points and decimal commas: {all}")
    MIXED_UNITS = _warning(
        _TEXT + "it mixes currencies or units: {all}; to drop them, set {bare_number} to false"
    )
    ORDER_IN_DOUBT = _warning(_TEXT + "{0!r} may have the day or the month first; set {date_order}")
    MAY_BE_MONTHS = _warning(
        _TEXT + "read as {1}, dates like {0!r} all fall on 1 to 12 January of several years, "
        "so they may be months written the other way round; set {date_format}"
    )
    NO_CENTURY = _warning(_TEXT + "{0!r} does not say its century; set {date_format}, as in {1!r}")
    MIXED_ORDERS = _warning(_TEXT + "{0!r} has day and month in another order than earlier dates")
    MIXED_ZONES = _warning(_TEXT + "only some of its values have a time zone: {all}")

    def __init__(self, severity: Severity, sentence: str, setting: str = "") -> None:
        self.severity, self.setting = severity, setting
        self.leaves_text = sentence.startswith(_TEXT)
        self.sentence = sentence.removeprefix(_TEXT)
        self.without_advice = self.sentence.partition("; ")[0]

    @property
    def replaces_a_guess(self) -> bool:
        """Whether release 0.2.0 changed the table here, where this one leaves it to the user."""
        return self in (NoteKind.SPARSE_LABELS,)

    def of(self, *values: object, column: str = "", line: int | None = None) -> "Note":
        texts = (f"{value:,}" if isinstance(value, int) else str(value) for value in values)
        return Note(self, tuple(t.replace("\0", "")[:_LONGEST_VALUE] for t in texts), column, line)


class Setting(NamedTuple):
    """A reading option with its value. It prints as a line of TOML."""

    path: tuple[str, ...]
    value: Any

    def __str__(self) -> str:
        keys = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key) for key in self.path)
        return f"{'.'.join(keys)} = {_toml(self.value)}"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class Note(NamedTuple):
    kind: NoteKind
    values: tuple[str, ...] = ()
    column: str = ""
    line: int | None = None
    fix: tuple[Setting, ...] = ()
    """What its advice says to set. Empty if only the user can know the value."""
    other_columns: tuple[str, ...] = ()

    @property
    def severity(self) -> Severity:
        return self.kind.severity

    @property
    def setting(self) -> str:
        return self.kind.setting

    def fixed_by(self, **options: object) -> "Note":
        return self._replace(fix=tuple(Setting((name,), to) for name, to in options.items()))

    def reason(
        self, spell_setting: Callable[[str], str] | None = None, *, advise: bool = True
    ) -> str:
        """`spell_setting` gives a reading option's name as a flag. Without it, advice is TOML."""
        if spell_setting:
            values = "".join(f" to {_toml(each.value)}" for each in self.fix[:1])
            advice = spell_setting(self.setting) + values
        else:
            advice = " and ".join(map(str, self.fix)) or self.setting
        names = {"all": ", ".join(map(repr, self.values)), self.setting: advice}
        template = self.kind.sentence if advise else self.kind.without_advice
        return template.format(*self.values, **names)

    def sentence(
        self, spell_setting: Callable[[str], str] | None = None, *, advise: bool = True
    ) -> str:
        """The reason, after its place and what became of the column."""
        text = (_TEXT if self.kind.leaves_text else "") + self.reason(spell_setting, advise=advise)
        line = "" if self.line is None else f"line {self.line}: "
        others = ", ".join(self.other_columns[:_COLUMNS_NAMED])
        if (more := len(self.other_columns) - _COLUMNS_NAMED) > 0:
            others += f" and {more:,} more"
        column = f"{self.column}, like {others}," if others else self.column
        return f"{line}column {column} {text}" if column else line + text

    def __str__(self) -> str:
        return self.sentence()


def one_for_each_cause(notes: Iterable[Note]) -> list[Note]:
    """The warnings, with those of one kind on several columns joined into the first of them."""
    alike: dict[object, list[Note]] = {}
    for note in notes:
        if note.severity is Severity.WARNING:
            alike.setdefault(note.kind if note.column else note, []).append(note)
    return [
        first._replace(
            fix=tuple(dict.fromkeys(each for note in (first, *others) for each in note.fix)),
            other_columns=tuple(note.column for note in others),
        )
        for first, *others in alike.values()
    ]
