"""Digests of all that a table is computed from, which tell when what is stored is out of date."""

import hashlib
from collections.abc import Mapping

from hospital_lakehouse.market.directory.identity import Identity
from hospital_lakehouse.market.medicare.rates import Rates
from hospital_lakehouse.market.services.codes import named_codes
from hospital_lakehouse.market.services.common import common_services
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.tables.declarations import MarketTable, names_read, tables
from hospital_lakehouse.runs.catalog import Run


class Versions:
    def __init__(
        self, settings: MarketSettings, medicare: Rates, hospitals: Mapping[str, Identity]
    ) -> None:
        self._hospitals = hospitals
        services = [(each.code_key, each.line, each.in_basket) for each in common_services()]
        self._of_inputs = {
            name: (each.header_text, each.sql) for name, each in tables().items()
        } | {
            "medicare_price": medicare.version,
            "plan_label": settings.rules.digest,
            "mix": dict(settings.mix),
            "common_service": services,
            "$codes": named_codes("other").condition,
        }
        self._of_tables: dict[str, str] = {}

    def of_table(self, table: MarketTable) -> str:
        """Of its SQL, and of what it reads that is the same for every hospital."""
        if table.name not in self._of_tables:
            read = sorted(names_read(table.name) & self._of_inputs.keys())
            self._of_tables[table.name] = digest(table.query, [self._of_inputs[n] for n in read])
        return self._of_tables[table.name]

    def of_partition(self, table: MarketTable, run: Run) -> str:
        hospital = self._hospitals[run.publisher_id]
        has_own_rates = "own_medicare" in names_read(table.name)
        own_rates = (hospital.ccn, hospital.hospital_type) if has_own_rates else None
        return digest(self.of_table(table), run.run_id, hospital.state, own_rates)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
