"""Matching the patterns of `[resources]`, and of marts, against what the registry knows."""

from collections.abc import Collection

from openarg_assets.database import Database, explained, statement
from openarg_assets.harvest.options import Resource, selects
from openarg_assets.names import matches_pattern


def known_resources(db: Database, *, portal: str = "*", identity: str = "") -> list[Resource]:
    """The resources of one portal or of all, or only the one with this identity."""
    with explained("cannot read the registry"):
        values = {"portal": portal, "identity": identity}
        rows = db.execute(statement("harvest/known_resources"), values, prepare=False)
    return [Resource(row.identity, row.title, tuple(row.dataset)) for row in rows]


def idle_patterns(
    db: Database, portal: str, patterns: Collection[str], declared: Collection[str]
) -> list[str]:
    """A warning for each pattern of `[resources]` that has no effect.

    Those of other portals are left to their own harvests, unless there is no such portal.
    """
    if not patterns:
        return []
    resources = known_resources(db)
    identities = {resource.identity for resource in resources}
    others = {*declared, *(identity.partition("::")[0] for identity in identities)} - {portal}
    warnings = []
    for pattern in patterns:
        named = pattern.partition("::")[0]
        is_elsewhere = not matches_pattern(portal, named) and any(
            matches_pattern(other, named) for other in others
        )
        if is_elsewhere or pattern in identities or any(selects(pattern, r) for r in resources):
            continue
        resource, _, part = pattern.rpartition("::")
        advice = "`civiclake raw resources` lists their ids, datasets and titles"
        if resource in identities:
            advice = f'for one sheet or member, write [resources."{resource}".parts."{part}"]'
        warnings.append(f'[resources."{pattern}"] matches no resource; {advice}')
    return warnings
