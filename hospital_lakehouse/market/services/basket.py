"""A basket: the services that a study is about, each with its weight."""

from dataclasses import dataclass
from typing import NamedTuple

from catalog_layout.engine import list_literal
from hospital_lakehouse.market.services.common import common_services
from hospital_lakehouse.market.tables.workspace import rows_sql

_COLUMNS = {"code_key": "VARCHAR", "setting": "VARCHAR", "weight": "DOUBLE", "name": "VARCHAR"}


class BasketItem(NamedTuple):
    code_key: str
    setting: str
    weight: float
    name: str | None


@dataclass(frozen=True)
class Basket:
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


def common_basket() -> Basket:
    items = [
        BasketItem(f"{service.code_type}:{service.code}", service.setting, 1, service.name)
        for service in common_services()
    ]
    return Basket("common services", items)


def service_names() -> dict[str, str | None]:
    """Our plain name for each common service, by the key of its code."""
    return {item.code_key: item.name for item in common_basket().items}


def usual_setting(code_key: str) -> str:
    return "inpatient" if "DRG:" in code_key else "outpatient"
