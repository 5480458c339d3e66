"""Finding the value that the settings' schema refuses, and saying so in the TOML file's terms."""

import difflib
from collections.abc import Iterator
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec


def faults(value: Any, kind: Any, place: str = "") -> Iterator[str]:
    """Nothing if `value` is a valid `kind`. The first fault is that of the innermost place."""
    try:
        msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        for choice in get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]:
            yield from _inner_faults(value, choice, place)
        yield f"{place}: {error}"


def _inner_faults(value: Any, kind: Any, place: str) -> Iterator[str]:
    at, within = (f"{place}: ", f"{place}.") if place else ("", "")
    if isinstance(value, dict) and hasattr(kind, "__struct_fields__"):
        fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
        for key in sorted(value.keys() - fields.keys()):
            close = difflib.get_close_matches(key, fields, n=1, cutoff=0.7)
            yield f"{at}unknown key `{key}`" + (f". Did you mean `{close[0]}`?" if close else "")
        for key, field in fields.items():
            if key in value:
                yield from faults(value[key], field.type, within + key)
            elif field.required:
                yield f"{at}the key `{key}` is missing"
    elif isinstance(value, dict) and get_origin(kind) is dict:
        name_kind, entry_kind = get_args(kind)
        for name, entry in value.items():
            yield from faults(name, name_kind, f"{within}{name}: not a valid name")
            yield from faults(entry, entry_kind, within + name)
    elif isinstance(value, list) and get_origin(kind) in (list, tuple):
        for position, item in enumerate(value):
            yield from faults(item, get_args(kind)[0], f"{place}[{position}]")
    else:  # a type may state its rule in words, in place of its pattern
        rules = [meta.description for meta in getattr(kind, "__metadata__", ())]
        yield from (at + rule for rule in rules if rule)
