"""Restating a validation error in the terms of the TOML file that the user wrote."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

import msgspec


def describe_fault(error: msgspec.ValidationError, document: dict[str, Any], schema: type) -> str:
    cause, _, place = str(error).partition(" - at `")
    place = place.removesuffix("`").removeprefix("$").removeprefix(".")
    if "[...]" in place:
        place = _name_entries(place, str(error), document, schema)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause):
        cause = f"unknown key `{unknown[1]}`"
        for close in difflib.get_close_matches(unknown[1], set(_keys(schema)), n=1):
            cause += f". Did you mean `{close}`?" if close != unknown[1] else " in this table"
    elif missing := re.fullmatch(r"Object missing required field (.*)", cause):
        cause = f"the key {missing[1]} is missing"
    return f"{place}: {cause}" if place else cause


def _name_entries(place: str, message: str, document: dict[str, Any], schema: type) -> str:
    """msgspec writes `hospitals[...]` for any entry: find which, by trying each one alone."""
    section = place.partition("[...]")[0]
    for name, entry in document.get(section, {}).items():
        try:
            msgspec.convert({section: {name: entry}}, schema, strict=False)
        except msgspec.ValidationError as error:
            if str(error) == message:
                return place.replace("[...]", f".{name}", 1)
    return place


def _keys(schema: type) -> Iterator[str]:
    for definition in msgspec.json.schema(schema)["$defs"].values():
        yield from definition.get("properties", ())
