"""Small price files, what readers see of them, and the actions that child processes take."""

import json
import os
from datetime import date, timedelta

from msgspec.structs import replace

from catalog_layout.lake import Lake
from catalog_layout.reader import open_reader
from hospital_lakehouse.ingest import DEFAULTS, ingest
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs import removal, retention
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.verification import verify
from hospital_lakehouse.runs.views import view_schemas
from hospital_lakehouse.sources import polling
from tests.hospital_lakehouse.price_files import group, hospital, item, rate

OTHER_DAY = date(2026, 12, 24)


def price_file(*dollars, updated="2026-01-01", name="Elm Hospital"):
    """One item, with a payer for each amount."""
    rates = [rate(amount, f"Payer {number}") for number, amount in enumerate(dollars)]
    fields = {"hospital_name": name, "location_name": [name], "last_updated_on": updated}
    fields["hospital_address"] = [f"{name} Way"]
    return json.dumps(hospital(item(group(*rates))) | fields, ensure_ascii=False).encode()


JANUARY, JUNE = price_file(100), price_file(200, 300, updated="2026-06-01")


def load(folder, content, publisher_id="elm", **options):
    """Into the lake in `folder`, from a file beside it."""
    source = folder.with_name(f"source-{os.getpid()}.json")
    source.write_bytes(content)
    with Lake.in_folder(folder) as lake:
        return ingest(lake, source, publisher_id, replace(DEFAULTS, **options))


def clean_up(folder, soak=timedelta(0)):
    with Lake.in_folder(folder) as lake:
        return retention.clean_up(lake, soak, apply=True)


def remove(folder, file=None):
    with Lake.in_folder(folder) as lake:
        return removal.remove(lake, "elm", file, apply=True)


def query(folder, sql):
    with Lake.in_folder(folder) as lake, open_reader(lake, view_schemas()) as reader:
        return reader.query(sql).fetchall()


def dollars(folder, schema="hospital"):
    rows = query(folder, f"SELECT dollar_amount FROM {schema}.mart_segmented_dollar_rate")
    return sorted(int(amount) for (amount,) in rows)


def runs(folder):
    with Lake.in_folder(folder) as lake:
        return registered_runs(lake.catalog)


def seen(folder):
    """How many rows of which file each model shows, and how many partitions its table has."""
    counts = (
        f"SELECT '{name}', source_file_id, count(*) FROM hospital.{name} GROUP BY ALL"
        for name in models()
    )
    with Lake.in_folder(folder) as lake:
        partitions = [lake.catalog.partitions(model.table) for model in models().values()]
        keys = (key for found in partitions for each in found for key in each.file_keys)
        assert all(lake.storage.size(key) for key in keys)
    return sorted(query(folder, " UNION ALL ".join(counts))), list(map(len, partitions))


def strays(folder):
    """Files and empty folders of runs that are not registered."""
    with Lake.in_folder(folder) as lake:
        registered = registered_runs(lake.catalog)
    run_ids = [run.run_id for run in registered]
    return [
        path
        for bucket in ("input-clean", "result-clean", "manifests")
        for path in (folder / "files/hospital" / bucket).rglob("*")
        if path.is_file() or (bucket != "manifests" and not any(path.iterdir()))
        if not any(run_id in str(path) for run_id in run_ids)
        if "/result-clean/market_" not in str(path)  # The stored prices belong to no run.
    ]


def assert_sound(folder):
    """Every run verifies and is finished, and nothing else is left."""
    with Lake.in_folder(folder) as lake:
        assert {verify(lake, run).status for run in registered_runs(lake.catalog)} == {"success"}
    assert strays(folder) == []
    # A kill at the last step leaves a draft's empty folder, until something is next written.
    assert [*folder.glob("scratch/work-*"), *folder.glob("files/.drafts/*/*")] == []


def damage(folder, run_id):
    """Change a Parquet file in a way that leaves it readable."""
    [path] = folder.glob(f"files/hospital/*/stg_payer_rate/**/run_id={run_id}/*.parquet")
    content = path.read_bytes()
    assert b" version " in content
    head, _, tail = content.rpartition(b" version ")
    path.write_bytes(head + b" VERSION " + tail)


def poll(folder, *links, **options):
    """The status of each visit, at a pace fit for a test."""
    policy = replace(polling.UNATTENDED, seconds_between_requests=0, attempts=1)
    with Lake.in_folder(folder) as lake:
        visits = polling.poll(lake, links, lambda _: replace(DEFAULTS, **options), policy)
        return [visit.status for visit in visits]
