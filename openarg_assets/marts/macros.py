"""Finding `live_table('id')` and `live_tables_by_pattern('id::*')` in a mart's SQL."""

import re
from collections.abc import Callable, Iterator

import msgspec

from openarg_assets.harvest.options import Resource, is_by_dataset_or_title, selects
from openarg_assets.names import matches_pattern

ANY_PORTAL = "*"

# Comments, strings and quoted names are matched too, so that a macro inside one stays text.
_TOKEN = re.compile(
    r"""
      \b(?P<macro> live_table | live_tables_by_pattern ) \s* \( \s*
        '(?P<argument> (?:[^']|'')*+ )' \s* \)
    | (?<![\w.]) "?mart"? \. "?(?P<mart> \w+ )"?
    | --[^\n]*
    | /\* .*? (?: \*/ | \Z )
    | \b e' (?: [^'\\] | \\. | '' )*+ '?
    | ' [^']* '?
    | " [^"]* "?
    | (?<!\w) (?P<tag> \$ (?:[^\W\d]\w*)? \$ ) .*? (?: (?P=tag) | \Z )
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class Macro(msgspec.Struct, frozen=True):
    """One use of a macro."""

    argument: str
    is_pattern: bool

    def __str__(self) -> str:
        name = "live_tables_by_pattern" if self.is_pattern else "live_table"
        return f"{name}('{self.argument}')"

    @property
    def portal(self) -> str:
        portal = self.argument.partition("::")[0]
        return ANY_PORTAL if self.is_pattern and "*" in portal else portal

    @property
    def like(self) -> str:
        """The argument as a pattern for SQL's LIKE. Only a pattern's `*` is special."""
        literal = re.sub(r"[\\%_]", r"\\\g<0>", self.argument)
        return literal.replace("*", "%") if self.is_pattern else literal

    @property
    def is_by_dataset_or_title(self) -> bool:
        return is_by_dataset_or_title(self.argument)

    def matches(self, identity: str, resource: Resource) -> bool:
        """Whether it names the table `identity`, of this resource."""
        if self.is_by_dataset_or_title:
            return selects(self.argument, resource)
        if self.is_pattern:
            return matches_pattern(identity, self.argument)
        return self.argument in (identity, resource.identity)


def macros_in(sql: str) -> Iterator[Macro]:
    return (_macro(token) for token in _TOKEN.finditer(sql) if token["macro"])


def marts_in(sql: str) -> set[str]:
    """The marts that `sql` reads as `mart.<name>`."""
    return {token["mart"].lower() for token in _TOKEN.finditer(sql) if token["mart"]}


def expand(sql: str, replacement: Callable[[Macro], str]) -> str:
    """Replace each macro, leaving every line of `sql` at its number."""

    def replace(token: re.Match[str]) -> str:
        if not token["macro"]:
            return token[0]
        return replacement(_macro(token)) + "\n" * token[0].count("\n")

    return _TOKEN.sub(replace, sql)


def _macro(token: re.Match[str]) -> Macro:
    return Macro(token["argument"].replace("''", "'"), token["macro"].lower() != "live_table")
