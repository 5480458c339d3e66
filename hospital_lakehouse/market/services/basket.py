"""A basket: the services that a study is about, each with its weight."""

from typing import NamedTuple

import msgspec

from hospital_lakehouse.market.services.codes import Codes
from hospital_lakehouse.market.services.common import common_services
from hospital_lakehouse.market.tables.workspace import rows_sql

_COLUMNS = {"code_key": "VARCHAR", "setting": "VARCHAR", "weight": "DOUBLE", "name": "VARCHAR"}


class BasketItem(NamedTuple):
    code_key: str
    setting: str
    weight: float
    name: str | None


class Basket(msgspec.Struct, frozen=True):
    title: str
    items: list[BasketItem]
    weights_are_counts: bool = True
    """Otherwise each is a share of spending."""

    @property
    def sql(self) -> str:
        """The input `basket`."""
        return rows_sql([item._asdict() for item in self.items], _COLUMNS)

    @property
    def codes(self) -> Codes:
        return Codes.of([item.code_key for item in self.items])


def common_basket() -> Basket:
    services = (each for each in common_services() if each.in_basket)
    items = [BasketItem(each.code_key, each.setting, 1, each.name) for each in services]
    return Basket("common services", items)
