"""Finding the value that the settings' schema refuses, and saying so in the TOML file's terms."""

import difflib
from collections.abc import Collection, Iterator
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec


def faults(value: Any, kind: Any, top_level: Collection[str], place: str = "") -> Iterator[str]:
    """Nothing if `value` is a valid `kind`. The first fault is that of the innermost place."""
    try:
        msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        for choice in get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]:
            yield from _inner_faults(value, choice, top_level, place)
        yield f"{place}: {error}"


def _inner_faults(value: Any, kind: Any, top_level: Collection[str], place: str) -> Iterator[str]:
    at, within = (f"{place}: ", f"{place}.") if place else ("", "")
    if isinstance(value, dict) and hasattr(kind, "__struct_fields__"):
        fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
        for key in sorted(value.keys() - fields.keys()):
            if key in top_level and _is_scalar(value[key]):
                yield _misplaced(key, place)
            close = difflib.get_close_matches(key, fields, n=1, cutoff=0.7)
            yield f"{at}unknown key `{key}`" + (f". Did you mean `{close[0]}`?" if close else "")
        for key, field in fields.items():
            if key in value:
                yield from faults(value[key], field.type, top_level, within + key)
            elif field.required:
                yield f"{at}the key `{key}` is missing"
    elif isinstance(value, dict) and get_origin(kind) is dict:
        name_kind, entry_kind = get_args(kind)
        for name, entry in value.items():
            if name in top_level and _is_scalar(entry) and any(faults(entry, entry_kind, ())):
                yield _misplaced(name, place)
            yield from faults(name, name_kind, (), f"{within}{name}: not a valid name")
            yield from faults(entry, entry_kind, top_level, within + name)
    elif isinstance(value, list) and get_origin(kind) in (list, tuple):
        for position, item in enumerate(value):
            yield from faults(item, get_args(kind)[0], top_level, f"{place}[{position}]")
    else:  # a type may state its rule in words, in place of its pattern
        rules = [meta.description for meta in getattr(kind, "__metadata__", ())]
        yield from (at + rule for rule in rules if rule)


def strays_among_dagsters(
    table: dict[str, Any], top_level: Collection[str], place: str = "dagster"
) -> Iterator[str]:
    """Dagster checks the rest of its table, but only in the commands that start it."""
    for key, value in table.items():
        if key in top_level and _is_scalar(value):
            yield _misplaced(key, place)
        # A database's or a plug-in's options may have any name, `postgres_url` among them.
        elif isinstance(value, dict) and not key.endswith(("postgres", "config")):
            yield from strays_among_dagsters(value, top_level, f"{place}.{key}")


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _misplaced(key: str, place: str) -> str:
    return f"{place}: `{key}` is a setting of the whole home. Move it above the first [table]."
