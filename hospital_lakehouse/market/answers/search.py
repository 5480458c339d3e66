"""From what the user typed to the keys of codes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from catalog_layout.engine import list_literal, literal
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.answers.scope import ScopedMarket
from hospital_lakehouse.market.services.codes import SHARED_CODES, Codes, Reach, reach_of
from hospital_lakehouse.market.services.common import match_services, retirement_note
from hospital_lakehouse.market.tables.workspace import ResultRow, rows_sql
from hospital_lakehouse.models.declarations import models

MOST_SUGGESTIONS = 10

_CODE = re.compile(r"(?:(?P<type>[A-Z-]+)\s*[:\s]\s*)?(?P<code>\S+)")
_STATED_CODE = dict.fromkeys(("item_id", "code_type", "code", "publisher_id"), "VARCHAR")


class Found(NamedTuple):
    keys: list[str]
    """More than one where a bare number is a code in several code sets."""
    other_matches: list[ResultRow] = []  # noqa: RUF012
    """Further codes that the words fit."""


def separate_queries(arguments: Sequence[str]) -> list[str]:
    """`70551 DRG 470 "knee mri"` asks for three things, and `mri of 2 knees` for one."""
    queries: list[str] = []
    for argument in arguments:
        if queries and is_code(argument) and _code_sets(queries[-1].rstrip(":")):
            queries[-1] += f" {argument}"
        else:
            queries.append(argument)
    stand_alone = all(is_code(query) or len(query.split()) > 1 for query in queries)
    return queries if stand_alone else [" ".join(arguments)]


def find(market: ScopedMarket, typed: str) -> Found:
    """A shared code, a common service, a hospital's own code, or else the best description."""
    possible = shared_keys(market, [typed])[typed]
    if [reach_of(key) for key in possible] == [Reach.SERVICES]:
        return Found(possible)  # Asking who has it would take as long as the answer.
    if keys := priced_keys(market, possible):
        return Found(keys)
    if retired := list(filter(retirement_note, possible)):
        raise unpriced(retired[0])
    services = {each.code_key: each.name for each in match_services(typed)}
    if keys := priced_keys(market, list(services)):
        best, *others = (key for key in services if key in keys)
        matches = [{"code_key": key, "description": services[key]} for key in others]
        return Found([best], matches[:MOST_SUGGESTIONS])
    if keys := _local_keys(market, typed):
        return Found(keys)
    if matches := _described(market, typed):
        return Found([matches[0]["code_key"]], matches[1:])
    similar = _similar(market, typed)
    hint = f"Codes like it: {', '.join(similar)}." if similar else "Try fewer or shorter words."
    raise HospitalError(f"No price has {typed!r} as its code or in its description. {hint}")


def unpriced(code_key: str) -> HospitalError:
    note = retirement_note(code_key) or ""
    return HospitalError(f"No hospital in scope has a price for {code_key}. {note}".strip())


def shared_keys(market: ScopedMarket, texts: Sequence[str]) -> dict[str, list[str]]:
    """The keys that each text would have, in each code set that hospitals share."""
    parsed = {typed: _parse(typed) for typed in texts}
    rows = [
        {"item_id": typed, "code_type": code_type, "code": code}
        for typed, (code_types, code) in parsed.items()
        for code_type in code_types
    ]
    inputs = {"stg_charge_code": rows_sql(rows, _STATED_CODE)}
    keys: dict[str, list[str]] = {typed: [] for typed in texts}
    shared = "SELECT DISTINCT item_id, code_key, has_shape FROM keyed_code WHERE NOT is_local"
    for row in market.workspace.records(f"{shared} ORDER BY ALL", inputs):
        typed, key = row["item_id"], row["code_key"]
        # 00470 is no DRG, and 470 is not meant as the CPT code 00470.
        padding = len(key.partition(":")[2]) - len(typed.strip())
        fits = row["has_shape"] and 0 <= padding <= (0 if key.startswith("CPT:") else 2)
        if fits or not typed.strip().isdigit():
            keys[typed].append(key)
    return {typed: _likeliest(possible) for typed, possible in keys.items()}


def _likeliest(keys: list[str]) -> list[str]:
    """A number that is a common service is not meant as a revenue code or a diagnosis."""
    if any(reach_of(key) == Reach.SERVICES for key in keys):
        return [key for key in keys if reach_of(key) <= Reach.COMMON]
    return keys


def _parse(typed: str) -> tuple[list[str], str]:
    """The code sets that a text like `MS-DRG:470` or `470` may mean, and its code."""
    parts = _CODE.fullmatch(typed.strip().upper())
    if not parts:
        return [], ""
    return (_code_sets(parts["type"]) if parts["type"] else _accepted_sets()), parts["code"]


def _accepted_sets() -> list[str]:
    return list(models()["stg_charge_code"].header["contracts"]["code_type_accepted"]["one_of"])


def _code_sets(name: str) -> list[str]:
    """A plain DRG does not say whose grouper it is."""
    wanted = name.upper().replace("-", "")
    return [t for t in _accepted_sets() if wanted in (t.replace("-", ""), t.rpartition("-")[2])]


def is_code(typed: str) -> bool:
    code_sets, code = _parse(typed)
    return bool(code_sets) and any(map(str.isdigit, code))


def priced_keys(market: ScopedMarket, keys: Sequence[str]) -> list[str]:
    """Those that a hospital has, the commonest first. A revenue code is only a department."""
    if not keys:
        return []
    codes = Codes.of(keys)
    table = "hospital_price" if codes.reach == Reach.SERVICES else "contract"
    return market.workspace.values(
        f"SELECT code_key FROM {table} GROUP BY code_key "
        "ORDER BY code_key ^@ 'RC:', count(DISTINCT publisher_id) DESC, code_key",
        market.unfiltered_inputs(codes),
    )


def _local_keys(market: ScopedMarket, typed: str) -> list[str]:
    """The keys of the hospitals that have the text as a code of their own."""
    code_sets, code = _parse(typed)
    keys = list_literal(f"{name}:{code}" for name in code_sets)
    return market.workspace.values(
        "SELECT DISTINCT code_key FROM keyed_code WHERE is_local "
        f"AND (code_key = {literal(typed)} OR split_part(code_key, '@', 1) IN {keys}) ORDER BY ALL",
        market.unfiltered_inputs(SHARED_CODES),
    )


def _described(market: ScopedMarket, typed: str) -> list[ResultRow]:
    """Codes whose descriptions have all of the words, the likeliest first."""
    workspace = market.workspace
    inputs = {**market.unfiltered_inputs(SHARED_CODES), "$words": list_literal(typed.split())}
    described = {"described_code": workspace.keep("FROM described_code", inputs)}
    keys = workspace.values("SELECT DISTINCT code_key FROM described_code", described)
    shared = Codes.of([key for key in keys if reach_of(key) < Reach.LOCAL])
    return workspace.records(
        f"FROM ranked_code LIMIT {MOST_SUGGESTIONS + 1}",
        {**market.unfiltered_inputs(shared), **described},
    )


def _similar(market: ScopedMarket, typed: str) -> list[str]:
    """Codes to suggest for one that no file has: the nearest of those that begin like it."""
    _, code = _parse(typed)
    if not any(map(str.isdigit, code)):
        return []
    distance = f"levenshtein(split_part(code_key, ':', 2), {literal(code)})"
    return market.workspace.values(
        "SELECT code_key FROM keyed_code "
        f"WHERE NOT is_local AND contains(code_key, {literal(':' + code[:-2])}) GROUP BY code_key "
        f"ORDER BY {distance}, count(DISTINCT publisher_id) DESC, code_key "
        f"LIMIT {MOST_SUGGESTIONS // 2}",
        market.unfiltered_inputs(SHARED_CODES),
    )
