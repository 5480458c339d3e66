"""Restating a validation error in the terms of the TOML file that the user wrote."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

import msgspec


def describe_fault(error: msgspec.ValidationError, document: dict[str, Any], schema: type) -> str:
    cause, _, place = str(error).partition(" - at `")
    place = place.rpartition("$")[2].removeprefix(".").removesuffix("`")
    is_about_a_name = " - at `key` in" in str(error)
    if is_about_a_name or "[...]" in place:
        place = _name_entry(place + "[...]" * is_about_a_name, str(error), document, schema)

    keys = dict(_keys(schema))
    if is_about_a_name:
        cause = f"not a valid name. {cause}"
    elif unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause):
        cause = f"unknown key `{unknown[1]}`"
        for close in difflib.get_close_matches(unknown[1], keys, n=1, cutoff=0.7):
            cause += f". Did you mean `{close}`?" if close != unknown[1] else " in this table"
    elif missing := re.fullmatch(r"Object missing required field (.*)", cause):
        cause = f"the key {missing[1]} is missing"
    elif "matching regex" in cause:
        cause = keys.get(place.rpartition(".")[2]) or cause
    return f"{place}: {cause}" if place else cause


def _name_entry(place: str, message: str, document: dict[str, Any], schema: type) -> str:
    """msgspec writes `hospitals[...]` for any entry: find which, by trying each one alone."""
    section = place.partition("[...]")[0]
    for name, entry in document.get(section, {}).items():
        try:
            msgspec.convert({section: {name: entry}}, schema, strict=False)
        except msgspec.ValidationError as error:
            if str(error) == message:
                return place.replace("[...]", f".{name}", 1)
    return place


def _keys(schema: type) -> Iterator[tuple[str, str | None]]:
    """Each key of each table, with the rule for its value if it states one."""
    for table in msgspec.json.schema(schema)["$defs"].values():
        for key, value in table.get("properties", {}).items():
            choices = value.get("anyOf", [value])
            yield key, next(filter(None, (choice.get("description") for choice in choices)), None)
