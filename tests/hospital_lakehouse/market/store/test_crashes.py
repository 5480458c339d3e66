"""A refresh of the stored prices and the marts that is killed at each persistence step."""

import itertools
import shutil
from functools import partial

import pytest

from catalog_layout.lake import Lake
from hospital_lakehouse.market.store import marts
from tests.hospital_lakehouse.market.examples import (
    MART,
    SETTINGS,
    MarketLoader,
    medians,
    mri,
    refresh_in,
)
from tests.hospital_lakehouse.sources.children import watch_persistence
from tests.processes import Nursery

IN_MART = f"SELECT median FROM {MART} WHERE price_type = 'negotiated'"


@pytest.mark.parametrize("stride", [40, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_readers_see_the_old_mart_or_the_new(home, load, tmp_path, stride):
    load(mri(100, last_updated_on="2026-01-01"))
    marts.refresh(load.lake, SETTINGS, marts.EVERY_CODE)
    load(mri(200))
    load.lake.close()
    seen = []
    with Nursery(
        "tests.hospital_lakehouse.market.examples", "catalog_layout.backends.sql_catalog"
    ) as nursery:
        for step in itertools.count(1, stride):
            folder = shutil.copytree(home.path, tmp_path / str(step))
            was_killed = nursery.killed_at(step, watch_persistence, partial(refresh_in, folder))
            with Lake.in_folder(folder) as lake:
                after = MarketLoader(lake, tmp_path)
                seen += after.sql(IN_MART)
                marts.refresh(lake, SETTINGS, marts.EVERY_CODE)
                assert (after.sql(IN_MART), medians(after)) == ([(200,)], {"linden": 200})
            if not was_killed:
                break
    assert seen == sorted(seen)
    assert set(seen) == {(100,), (200,)}
