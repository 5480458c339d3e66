"""Run by an earlier release: fill the home, and print what the release then reads from it.

The imports and commands here are the release's. They do not follow today's code.
"""

import io
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import civiclake
from civiclake.cli.main import run
from civiclake.home import Home

if Path(civiclake.__file__).with_name("runner.py").exists():  # 0.1.0
    from civiclake.dagster_instance import open_instance
    from civiclake.runner import Runner
else:
    from civiclake.services.instance import open_instance
    from civiclake.services.runner import Runner

SAMPLES = Path(civiclake.__file__).with_name("demo") / "hospitals"
SETTINGS = """
max_rejected = 0.05

[[tributaries.lab.tables]]
bucket = "input-clean"
folder = "counts"
partition_keys = { sample = "string" }
columns = { site = "string", reads = "bigint" }
"""
MART = "SELECT barrio, sum(pozos) AS pozos FROM live_table('city::wells') GROUP BY barrio"


def command(*arguments):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as printed:
        try:
            run([*map(str, arguments), "--json"])
        except SystemExit as ended:
            assert not ended.code, arguments
    return json.loads(printed.buffer.getvalue())


def fill(home, portal_url):
    home.lay_out()
    home.settings_file.write_text(SETTINGS)
    for sample in sorted(SAMPLES.iterdir()):
        command("hospital", "ingest", sample, "--publisher", sample.name.partition(".")[0])
    command("hospital", "market")

    command("raw", "harvest", portal_url, "--id", "city")
    command("raw", "harvest", "city")
    (home.marts / "wells.sql").write_text(MART)
    command("raw", "marts")

    counts = home.path.with_name("counts.csv")
    counts.write_text("site,reads\nNorth lab,410000\n")
    command("catalog", "write", "lab_catalog.input_clean_counts", counts, "-p", "sample=007")


def run_dagster(home):
    with open_instance(home) as instance:
        instance.add_dynamic_partitions("publisher", ["birch-harbor"])
        runner = Runner(home, instance)
        result = runner.run_job("load_hospital_file", partition_key="birch-harbor")
        return {"run_id": result.run_id, "events": len(instance.all_logs(result.run_id))}


def read_back():
    lake = [row["name"] for row in command("sql", "SHOW TABLES")]
    in_postgres = command(
        "raw",
        "sql",
        "SELECT format('%I.%I', table_schema, table_name) AS name FROM information_schema.tables"
        " WHERE table_schema IN ('raw', 'live', 'mart')",
    )
    return {
        "lake": {name: command("sql", f"SELECT * FROM {name}") for name in lake},
        "postgres": {
            row["name"]: command("raw", "sql", f"SELECT * FROM {row['name']}")
            for row in in_postgres
        },
        "versions": command("raw", "versions"),
    }


if __name__ == "__main__":
    home = Home.from_environment()
    try:
        fill(home, sys.argv[1])
        history = run_dagster(home.reopened())
        print(json.dumps({**read_back(), "dagster": history}))
    finally:
        home.embedded_postgres.stop()
