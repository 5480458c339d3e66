"""The names by which other definitions refer to the hospital assets."""

import dagster as dg

GROUP = "hospital"
PUBLISHERS = dg.DynamicPartitionsDefinition(name="publisher")

DOWNLOAD = dg.AssetKey([GROUP, "download"])
SOURCE_FILE = dg.AssetKey([GROUP, "source_file"])
REGISTRATION = dg.AssetKey([GROUP, "catalog_registration"])

LOAD_JOB = "load_hospital_file"
LOAD_OP = "hospital_models"
NOTICE_TAG = "civiclake/notice"
"""A run with this tag shows the load that the notice tells of, and loads nothing itself."""


def model_key(name: str) -> dg.AssetKey:
    return dg.AssetKey([GROUP, name])


def add_publishers(instance: dg.DagsterInstance, publisher_ids: list[str]) -> None:
    """Give each publisher a partition, unless it has one."""
    instance.add_dynamic_partitions(str(PUBLISHERS.name), publisher_ids)
