from datetime import UTC, datetime

import dagster as dg

from hospital_lakehouse.defs.reference import DIRECTORY, MEDICARE
from tests.hospital_lakehouse.defs.samples import drop
from tests.hospital_lakehouse.market.examples import mri
from tests.hospital_lakehouse.price_files import as_json

THIS_YEAR = datetime.now(UTC).year
BENCHMARKED = (
    "SELECT medicare_services FROM hospital_catalog.result_clean_mart_price_index "
    "WHERE plan_class = 'commercial'"
)


def passes(lake):
    return [
        lake.check("medicare_rate", f"benchmarks_{each}").passed for each in ("intact", "recent")
    ]


def test_the_marts_follow_a_benchmark_added_on_the_command_line(alone, cli):
    alone.ingest(drop(alone.home.path, "prices.json", as_json(mri(500))), "mercy")
    rates = drop(alone.home.path, "rates.csv", b"code,amount\n70551,250\n")
    cli("hospital", "benchmark", "add", rates, "--year", THIS_YEAR - 2)
    alone.run_sensor("replay_changes")
    alone.run_sensor("hospital_market")
    assert (passes(alone), alone.sql(BENCHMARKED)) == ([True, False], [(1,)])


def test_a_run_adds_a_benchmark_and_a_lost_file_fails_a_check(alone):
    rates = drop(alone.home.path, "rates.csv", b"code,amount\n70551,250\n")
    config = {"source": str(rates), "year": THIS_YEAR}
    alone.materialize(
        [MEDICARE], run_config={"ops": {"hospital__medicare_rate": {"config": config}}}
    )
    assert passes(alone) == [True, True]

    [file] = alone.home.path.glob("files/hospital/result-clean/medicare_rate/**/*.parquet")
    file.unlink()
    alone.materialize(dg.AssetSelection.checks_for_assets(MEDICARE))
    assert passes(alone) == [False, True]


def test_a_run_adds_to_the_directory(alone):
    sites = drop(alone.home.path, "sites.csv", b"ccn,site\n360001,linden.example\n")
    config = {"ops": {"hospital__directory": {"config": {"source": str(sites)}}}}
    alone.materialize([DIRECTORY], run_config=config)
    assert alone.check("directory", "directory_recent").description == f"In use: sites {THIS_YEAR}."
