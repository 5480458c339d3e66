"""The tables in a home's civiclake.toml, the catalog's check, and warehouse.duckdb."""

import dagster as dg

from catalog_layout.defs.definitions import catalog_definitions
from catalog_layout.defs.resources import LakeResource
from civiclake.catalog_contents import ledgers, user_tables, view_schemas
from civiclake.home import Home
from hospital_lakehouse.defs.keys import REGISTRATION
from hospital_lakehouse.defs.market import MARKET
from openarg_assets.defs.marts import mart_key
from openarg_assets.marts.definitions import read_marts


def definitions(home: Home) -> dg.Definitions:
    lake = LakeResource(
        open=home.lake,
        additions=lambda: view_schemas(home.reopened()),
        ledgers=lambda opened: ledgers(home.reopened(), opened),
    )
    marts = [mart_key(mart.mart_id) for mart in read_marts(home.marts)]
    writers = [REGISTRATION, MARKET, *marts]
    return catalog_definitions(lake, user_tables(home), home.warehouse, writers)
