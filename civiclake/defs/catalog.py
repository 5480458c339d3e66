"""The tables in a home's civiclake.toml, the catalog's check, and warehouse.duckdb."""

import dagster as dg

from catalog_layout.defs.definitions import catalog_definitions
from catalog_layout.defs.resources import LakeResource
from civiclake.catalog_contents import ledgers, user_tables, view_schemas
from civiclake.home import Home


def definitions(home: Home) -> dg.Definitions:
    lake = LakeResource(
        open=home.lake,
        additions=lambda: view_schemas(home.reopened()),
        ledgers=lambda opened: ledgers(home.reopened(), opened),
    )
    return catalog_definitions(lake, user_tables(home), home.warehouse, writers=[])
