"""From what the user typed to the keys of codes."""

import re
from collections.abc import Sequence

from catalog_layout.engine import list_literal, literal
from hospital_lakehouse.market.index import Pack, prices_sql
from hospital_lakehouse.market.workspace import Record, Workspace
from hospital_lakehouse.models.declarations import models

MOST_SUGGESTIONS = 10

_FOLDED = "lower(strip_accents({}))"
_CODE = re.compile(r"(?:(?P<type>[A-Z-]+)\s*[:\s]\s*)?(?P<code>\S+)")


def parse_code(typed: str) -> tuple[list[str], str]:
    """The code sets that a text like `MS-DRG:470` or `470` may mean, and its code."""
    accepted = models()["stg_charge_code"].header["contracts"]["code_type_accepted"]["one_of"]
    parts = _CODE.fullmatch(typed.strip().upper())
    if not parts:
        return [], ""
    if not parts["type"]:
        return accepted, parts["code"]
    wanted = parts["type"].replace("-", "")
    # A plain DRG does not say whose grouper it is.
    named = [t for t in accepted if wanted in (t.replace("-", ""), t.rpartition("-")[2])]
    return named, parts["code"]


def shared_keys(workspace: Workspace, typed: str) -> list[str]:
    """The keys that the text would have in each code set that hospitals share."""
    types, code = parse_code(typed)
    workspace.given["stated_code"] = (
        f"SELECT unnest({list_literal(types)}) AS code_type, {literal(code)} AS code, "
        "'' AS publisher_id, '' AS run_id, '' AS item_id"
    )
    keys = [row["code_key"] for row in workspace.records("SELECT code_key FROM item_code")]
    del workspace.given["stated_code"]
    if typed.strip().isdigit():
        # 00470 is no DRG, and 470 is not meant as the CPT code 00470.
        keys = [key for key in keys if 0 <= len(key.partition(":")[2]) - len(code) <= _zeros(key)]
    return keys


def local_keys(workspace: Workspace, typed: str) -> list[str]:
    """The keys of the hospitals that have the text as a code of their own."""
    types, code = parse_code(typed)
    with workspace.only("stg_charge_code", f"contains(upper({literal(typed)}), upper(code))"):
        rows = workspace.records(
            "SELECT DISTINCT code_key FROM keyed_code "
            "WHERE is_local AND (code_key = $typed OR split_part(code_key, '@', 1) IN $keys)",
            {"typed": typed, "keys": [f"{name}:{code}" for name in types]},
        )
    return [row["code_key"] for row in rows]


def described(workspace: Workspace, typed: str) -> list[Record]:
    """Codes whose descriptions have all of the words, the likeliest first."""

    def for_all_words(test: str) -> str:
        words = (_FOLDED.format(literal(word)) for word in typed.split())
        return " AND ".join(test.format(_FOLDED.format("description"), word) for word in words)

    has_words = for_all_words("contains({}, {})")
    begins_words = for_all_words(r"regexp_matches({}, '\b' || regexp_escape({}))")
    workspace.keep(
        "described_item",
        f"SELECT item_id, description, {begins_words} AS begins_words "
        f"FROM stg_charge_item WHERE {has_words}",
    )
    with workspace.only("stg_charge_code", "item_id IN (SELECT item_id FROM described_item)"):
        return workspace.records("FROM described_code", {"most": MOST_SUGGESTIONS + 1})


def similar(workspace: Workspace, packs: Sequence[Pack], typed: str) -> list[str]:
    """Codes to suggest for one that no file has: those that begin like it."""
    _, code = parse_code(typed)
    if not any(map(str.isdigit, code)):
        return []
    begins_alike = f"contains(code_key, {literal(':' + code[:-2])})"
    workspace.given["similar_price"] = prices_sql(workspace, packs, begins_alike)
    rows = workspace.records("FROM similar_code", {"code": code, "most": MOST_SUGGESTIONS // 2})
    return [row["code_key"] for row in rows]


def _zeros(key: str) -> int:
    """How many leading zeros a bare number may have left out."""
    return 0 if key.startswith("CPT:") else 2
