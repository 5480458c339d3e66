"""The names by which the hospital definitions refer to each other."""

import dagster as dg

PUBLISHERS = dg.DynamicPartitionsDefinition(name="publisher")

# The asset groups, in the order of the graph.
SOURCES = "hospital_sources"
LANDING = "hospital_landing"
MODELS = "hospital_models"
REGISTERED = "hospital_registration"
MARTS = "hospital_marts"

LOAD_JOB = "load_hospital_file"
LOAD_OP = "hospital_models"


def model_key(name: str) -> dg.AssetKey:
    return dg.AssetKey(["hospital", name])


URL = model_key("publisher_url")
INBOX = model_key("inbox")
DOWNLOAD = model_key("download")
SOURCE_FILE = model_key("source_file")
REGISTRATION = model_key("catalog_registration")


def add_publishers(instance: dg.DagsterInstance, publisher_ids: list[str]) -> None:
    """Give each publisher a partition, unless it has one."""
    if publisher_ids:
        instance.add_dynamic_partitions(str(PUBLISHERS.name), publisher_ids)
