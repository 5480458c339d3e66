"""Adding entries to civiclake.toml, keeping what the user wrote in it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from tomlkit.items import Table

from catalog_layout.storage.local import write_atomically
from catalog_layout.storage.locks import file_lock
from civiclake.errors import SettingsError
from civiclake.settings.schema import check_settings, parse_toml, read_settings_text

Changes = dict[str, dict[str, Any] | None]
# The file holds whole links, with their secrets.
OWNER_ONLY = 0o600
_REMOVED = "removed by civiclake"


def save_entries(path: Path, section: str, entries: Mapping[str, object]) -> None:
    """Write each entry as `[section.<its key>]`, all or none, in place of any of that name.

    An entry that is None is removed.
    """
    wanted = {name: None if entry is None else _table(entry) for name, entry in entries.items()}
    with file_lock(path.with_name(".settings.lock")):
        text = read_settings_text(path)
        document = parse_toml(text, path)
        check_settings(document, path)
        present = document.get(section, {})
        changed = {name: entry for name, entry in wanted.items() if present.get(name) != entry}
        if changed:
            text, document = _with_entries(text, section, changed, path)
            check_settings(document, path)
            path.touch(OWNER_ONLY)
            write_atomically(path, text)


def _table(entry: object) -> dict[str, Any]:
    return {key: value for key, value in msgspec.to_builtins(entry).items() if value is not None}


def _with_entries(
    text: str, section: str, entries: Changes, path: Path
) -> tuple[str, dict[str, Any]]:
    """The new text, and what it parses to."""
    if None not in entries.values():
        # Append if that gives valid TOML, since editing a file of thousands takes seconds.
        tables = (tomlkit.dumps({section: {name: entry}}) for name, entry in entries.items())
        appended = "\n".join([text.rstrip("\r\n") + "\n", *tables]).lstrip("\n")
        with suppress(SettingsError):
            return appended, parse_toml(appended, path)
    edited = _edited(text, section, entries)
    return edited, parse_toml(edited, path)


def _edited(text: str, section: str, entries: Changes) -> str:
    document = tomlkit.parse(text)
    listed: Any = document[section]
    for name, entry in entries.items():
        table = listed.get(name)
        if entry is None and isinstance(table, Table) and not table.is_super_table():
            # The comments above the next table belong to this one, so it is emptied, not deleted.
            for key in list(table):
                del table[key]
            table.display_name = _REMOVED
        elif entry is None:
            del listed[name]
        elif table is None:
            listed[name] = entry
        else:
            for key in table.keys() - entry.keys():
                del table[key]
            table.update({key: value for key, value in entry.items() if table.get(key) != value})
    return re.sub(rf"(?m)^[ \t]*\[{_REMOVED}\].*\n?", "", tomlkit.dumps(document))
