"""A basket: the services that a study is about, each with its weight."""

from typing import NamedTuple

import msgspec

from catalog_layout.engine import list_literal
from hospital_lakehouse.market.services.common import common_services
from hospital_lakehouse.market.tables.workspace import Workspace, rows_sql

_COLUMNS = {"code_key": "VARCHAR", "setting": "VARCHAR", "weight": "DOUBLE", "name": "VARCHAR"}
# Payers are compared on about this many services at a time, so that memory does not grow.
SERVICES_AT_ONCE = 20_000


class BasketItem(NamedTuple):
    code_key: str
    setting: str
    weight: float
    name: str | None


class Basket(msgspec.Struct, frozen=True):
    title: str
    items: list[BasketItem]

    @property
    def sql(self) -> str:
        """The source of the table `basket`."""
        return rows_sql([item._asdict() for item in self.items], _COLUMNS)

    @property
    def codes(self) -> str:
        """A condition on `code_key`."""
        return f"code_key IN {list_literal(item.code_key for item in self.items)}"

    def keep_payer_pairs(self, workspace: Workspace, contracts: str = "true") -> None:
        """Compute `payer_pair` a few codes at a time, for the contracts that meet a condition."""
        [hospitals] = workspace.values("SELECT count(*) FROM current_file")
        workspace.keep("own_medicare_price", "FROM own_medicare_price")
        codes = sorted({item.code_key for item in self.items})
        size = max(1, SERVICES_AT_ONCE // max(1, hospitals))
        chunks = (list_literal(codes[start : start + size]) for start in range(0, len(codes), size))
        queries = (f"FROM priced_contract WHERE {contracts} AND code_key IN {c}" for c in chunks)
        parts = [{"priced_contract": workspace.chain(query)} for query in queries]
        workspace.keep_in_parts("payer_pair", parts)
        workspace.forget("priced_contract")


def common_basket() -> Basket:
    items = [BasketItem(each.code_key, each.setting, 1, each.name) for each in common_services()]
    return Basket("common services", items)
