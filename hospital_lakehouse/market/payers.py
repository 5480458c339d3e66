"""Which published names are the same payer. Only an explicit alias says so."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from catalog_layout.engine import literal

Aliases = Mapping[str, Sequence[str]]
"""For each payer, the other names under which hospitals publish it."""


def alias_sql(users: Aliases) -> str:
    """The step `payer_alias`: our table and the user's, whose entries take precedence."""
    ours = tomllib.loads(Path(__file__).with_name("payers.toml").read_text("utf-8"))
    rows = [
        (payer, alias)
        for table in (ours, users)
        for payer, aliases in table.items()
        for alias in (payer, *aliases)
    ]
    return (
        "SELECT unnest(pairs)[1] AS payer, unnest(pairs)[2] AS alias, "
        f"unnest(range({len(rows)})) AS precedence "
        f"FROM (SELECT {literal(json.dumps(rows))}::JSON::VARCHAR[][] AS pairs)"
    )
