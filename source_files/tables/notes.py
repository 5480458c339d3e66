"""What a reader has to say about a table, as data. The sentence is made last."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum, StrEnum
from typing import Any, NamedTuple

_LONGEST_VALUE = 200
_COLUMNS_NAMED = 3
_ROW_OPTIONS = ("footer_rows", "comment_labels")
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
        "{0!r} seems to escape a quote with a backslash, which was kept; set {escape_char}"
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

    SWALLOWED_ROWS = _warning(
        "one quoted cell holds {0} more lines that look like records, from {1!r} on; "
        "if nothing in the file is quoted, set {quote_char}"
    )

    # Its layout
    NO_HEADER = _warning(
        "{0!r} is data, so the columns have no headers; if it is the header, set {header_rows}"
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
        "{0!r} was taken for a title; if it is part of the header, set {header_rows}"
    )
    RECORD_IN_HEADER = _warning(
        "{0!r} was joined to the header above it; if it is a record, set {header_rows}"
    )
    UNNAMED_FIGURES = _warning(
        "columns of figures have no header: {0}, first {1}; name them under {columns}"
    )
    ONLY_FOOTNOTES = _warning(
        "every row was taken for a footnote, first {0!r}; if they are records, set {keep_all_rows}"
    )
    STRAY_ROWS = _warning(
        "{0!r} landed, but does not have figures like the other rows; if such rows are records, "
        "list their words in missing_values, and if they are not, set {comment_rows}"
    )
    LIKE_NOTES = _warning(
        "{0!r} landed, but is unlike the rows above it; if it is a note, set {comment_rows}"
    )
    TOTAL_LANDED = _warning(
        "{0!r} landed, but looks like a total, which a sum would count twice; "
        "to leave it out, set {comment_rows}"
    )
    ODD_ROWS = _warning(
        "{all} landed, but may not be records; to leave them all out, set {comment_rows}"
    )
    SECTIONS = _warning(
        "{all} may be headings of the rows under them; to put them in a column, "
        "set {section_column}"
    )
    SPARSE_LABELS = _warning(
        "is blank under {0!r}; if that label holds for those rows, set {fill_down}"
    )
    OTHER_TABLE = _warning(
        "{0!r} landed as a row; if it starts another table, set {next_table_row}"
    )
    SPLIT = _info("another table starts here, which is the part {0!r}")
    NEWLY_SPLIT = _warning("another table starts here, and now lands by itself as the part {0!r}")
    SIDE_BY_SIDE = _warning(
        "{0!r} may open another table, whose rows are not those beside it; "
        "to land them apart, set {side_by_side}"
    )
    SET_ASIDE = _info("{1!r} {0} (such rows set aside: {2})")
    LONG_ROWS = _warning(
        "{1!r} {0} (such rows set aside: {2}); if there are more columns, {field_names} names them"
    )
    OPEN_QUOTES = _warning(
        "{1!r} {0} (such rows set aside: {2}); if nothing is quoted, set {quote_char}"
    )
    SHORT_ROWS = _info("rows shorter than the header end in NULLs: {0}, of which this is the first")
    MERGED_FIGURE = _info("{0!r} is merged over several rows, and stands only on the first")

    # Its columns' names
    REPEATED_HEADER = _warning(
        "is numbered by position, as the header {0!r} repeats; name it under {columns}"
    )
    NAME_REUSED = _warning("is now {0!r}, and was {1!r}; name it under {columns}")
    NO_SUCH_COLUMN = _warning("the reading options name columns that are not there: {all}")
    NO_SUCH_PART = _warning(
        "the reading options name parts that match no table of the file: {0}; its parts are {1}"
    )
    SURPLUS = _info("{0} columns that do not fit are in {1}")

    # Their types
    NULL_MARKERS = _info("has NULL for {all}", "missing_values")
    NULL_OR_ZERO = _warning(
        "has NULL for {all}, which may mean zero; if NULL is right, list it in missing_values, "
        "and if zero is, set {zero_values}"
    )
    UNIT_DROPPED = _info("is in {0}; the sign was dropped")
    FLAGS_DROPPED = _info("lost what stood around its numbers, as in {0!r}", "bare_number")
    BRACKETS_NEGATIVE = _info("has negative numbers for those in brackets")
    DAY_NUMBERS = _warning(
        "is numbers such as {0!r}, which may be a spreadsheet's dates; if so, set {field_types}"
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
        _TEXT + "{0!r} may be a code or a month; if it is a number, set {field_types}"
    )
    NOT_A_NUMBER = _warning(
        _TEXT + "{0!r} is not a number; if no value is meant, set {missing_values}"
    )
    NOT_A_DATE = _warning(_TEXT + "{0!r} is not a date; if no value is meant, set {missing_values}")
    FLAGGED_NUMBERS = _warning(
        _TEXT + "{0!r} is not a number; to drop such flags and units, set {bare_number}"
    )
    BRACKETS_IN_DOUBT = _warning(
        _TEXT + "{0!r} may not be negative; to drop the brackets, set {bare_number}"
    )
    MARK_IN_DOUBT = _warning(
        _TEXT + "nothing tells whether {0!r} has decimals or thousands; set {decimal_char}"
    )
    MIXED_MARKS = _warning(_TEXT + "its numbers mix decimal points and decimal commas: {all}")
    MIXED_UNITS = _warning(
        _TEXT + "it mixes currencies or units: {all}; to drop them, set {bare_number}"
    )
    ORDER_IN_DOUBT = _warning(_TEXT + "{0!r} may have the day or the month first; set {date_order}")
    MAY_BE_MONTHS = _warning(
        _TEXT + "read as {1}, dates like {0!r} all fall on 1 to 12 January of several years, "
        "so they may be months written the other way round; set {date_format}"
    )
    NO_CENTURY = _warning(
        _TEXT + "{0!r} does not say its century; for 1969 to 2068, set {date_format}"
    )
    MIXED_ORDERS = _warning(_TEXT + "{0!r} has day and month in another order than earlier dates")
    MIXED_ZONES = _warning(_TEXT + "only some of its values have a time zone: {all}")

    def __init__(self, severity: Severity, sentence: str, setting: str = "") -> None:
        self.severity, self.setting = severity, setting
        self.leaves_text = sentence.startswith(_TEXT)
        self.sentence = sentence.removeprefix(_TEXT)
        self.without_advice = self.sentence.partition("; ")[0]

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


def settings_of(options: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[Setting]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from settings_of(value, (*path, key))
        else:
            yield Setting((*path, key), value)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class Note(NamedTuple):
    kind: NoteKind
    values: tuple[str, ...] = ()
    column: str = ""
    line: int | None = None
    fix: tuple[Setting, ...] = ()
    """What its advice says to set. Empty if only the user can know the value."""
    lines: tuple[int, ...] = ()
    """All the rows that it is about, if it doubts that they are records."""
    other_columns: tuple[str, ...] = ()

    @property
    def severity(self) -> Severity:
        return self.kind.severity

    @property
    def setting(self) -> str:
        """The reading option that settles the matter."""
        names = (key for setting in self.fix[:1] for key in setting.path if key in _ROW_OPTIONS)
        return next(names, self.kind.setting)

    def fixed_by(self, **options: object) -> "Note":
        return self._replace(fix=tuple(settings_of(options)))

    def reason(
        self, spell_setting: Callable[[str], str] | None = None, *, advise: bool = True
    ) -> str:
        """`spell_setting` gives a reading option's name as a flag. Without it, advice is TOML."""
        if spell_setting:
            values = "".join(f" to {_toml(each.value)}" for each in self.fix[:1])
            advice = spell_setting(self.setting) + values
        else:
            advice = " and ".join(map(str, self.fix)) or self.setting
        names = {"all": ", ".join(map(repr, self.values)), self.kind.setting: advice}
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
    """The warnings, with those of one kind joined into the first of them."""
    alike: dict[object, list[Note]] = {}
    for note in notes:
        if note.severity is Severity.WARNING:
            alike.setdefault(
                note if note.kind is NoteKind.NO_SUCH_COLUMN else note.kind, []
            ).append(note)
    return [
        first._replace(
            fix=_joined(each for note in (first, *others) for each in note.fix),
            other_columns=tuple(note.column for note in others if note.column),
        )
        for first, *others in alike.values()
    ]


def _joined(settings: Iterable[Setting]) -> tuple[Setting, ...]:
    """Each option once. Its lists are made one."""
    values: dict[tuple[str, ...], Any] = {}
    for path, value in settings:
        is_list = isinstance(value, tuple)
        values[path] = tuple(dict.fromkeys((*values.get(path, ()), *value))) if is_list else value
    return tuple(Setting(*each) for each in values.items())
