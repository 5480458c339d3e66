"""What only Glue does: throttling, failures inside a batch, table versions, and neighbors."""

import pytest
from msgspec.structs import replace

from catalog_layout.backends.glue_format import GlueFormat
from catalog_layout.commits.inventory import CommitLog
from catalog_layout.commits.rebuild import apply_rebuild, plan_rebuild
from catalog_layout.errors import CatalogError, DeclarationError, NewerFormatError
from catalog_layout.lake import Lake
from catalog_layout.schema.tables import Column
from tests.catalog_layout.examples import COUNTS, DAILY, TOTALS, entry, with_columns


@pytest.fixture
def lake(aws, tmp_path):
    with Lake(aws.new_bucket(), "glue", tmp_path) as opened:
        yield opened


def calls(aws, operation):
    return [request for name, request in aws.calls if name == operation]


def test_the_strict_layer_refuses_what_glue_would(aws):
    glue = aws.client("glue")
    with pytest.raises(glue.exceptions.ClientError, match="length 26"):
        glue.batch_delete_partition(
            DatabaseName="a", TableName="b", PartitionsToDelete=[{"Values": ["x"]}] * 26
        )


def test_throttling_and_passing_errors_are_retried(aws, lake):
    aws.throttle["BatchCreatePartition"] = 1
    aws.partition_errors[("b",)] = ["InternalServiceException", "OperationTimeoutException"]
    partitions = [entry(COUNTS, sample) for sample in "abc"]
    lake.catalog.register(partitions)
    assert lake.catalog.partitions(COUNTS) == partitions
    assert (aws.throttle.total(), aws.partition_errors[("b",)]) == (0, [])


def test_a_lasting_error_stops_before_the_last_partition(aws, lake):
    aws.partition_errors[("b",)] = ["ResourceNumberLimitExceededException"]
    partitions = [entry(COUNTS, sample) for sample in "abc"]
    with pytest.raises(CatalogError, match=r"sample='b'.*LimitExceeded"):
        lake.catalog.register(partitions)
    assert lake.catalog.partitions(COUNTS) == partitions[:1]
    lake.catalog.register(partitions)
    assert lake.catalog.partitions(COUNTS) == partitions


def test_a_key_that_is_a_reserved_word_still_filters(lake):
    table = replace(COUNTS, partition_keys=(Column("order"), Column("line")))
    lake.catalog.register([entry(table, order, "1") for order in "ab"])
    assert lake.catalog.partitions(table, {"order": ["b"]}) == [entry(table, "b", "1")]


def test_a_table_is_updated_only_on_a_real_difference(aws, lake):
    for sample in "ab":
        lake.catalog.register([entry(COUNTS, sample)])
    assert calls(aws, "UpdateTable") == []
    lake.catalog.declare([with_columns(COUNTS, n="bigint", note="string")])
    (update,) = calls(aws, "UpdateTable")
    assert (update["VersionId"], update["SkipArchive"]) == ("1", True)


def test_athena_is_told_to_use_the_index_also_of_a_table_that_the_first_release_made(aws, lake):
    lake.catalog.declare([COUNTS])
    older = GlueFormat(lake.storage.uri("")).table_input(COUNTS)
    del older["Parameters"]["partition_filtering.enabled"]
    aws.client("glue").update_table(DatabaseName="lab_catalog", TableInput=older)
    lake.catalog.register([entry(COUNTS, "a")])
    [created], updated = calls(aws, "CreateTable")[-1:], calls(aws, "UpdateTable")[-1]
    assert created["PartitionIndexes"][0]["Keys"] == ["sample"]
    for request in (created, updated):
        assert request["TableInput"]["Parameters"]["partition_filtering.enabled"] == "true"


def test_an_update_that_lost_a_race_looks_again(aws, lake):
    lake.catalog.declare([COUNTS])
    rival = [with_columns(COUNTS, n="bigint", theirs="string")]

    def get_in_first(**_):
        if rival:
            lake.catalog.declare([rival.pop()])

    lake.catalog._glue.meta.events.register("before-call.glue.UpdateTable", get_in_first)
    with pytest.raises(DeclarationError, match="theirs would be dropped"):
        lake.catalog.declare([with_columns(COUNTS, n="bigint", ours="string")])


def test_tables_that_are_not_ours_are_left_alone(aws, lake):
    glue = aws.client("glue")
    lake.catalog.declare([COUNTS])
    theirs = GlueFormat("s3://another-lake/").table_input(DAILY)
    glue.create_table(DatabaseName="lab_catalog", TableInput=theirs)
    glue.create_database(DatabaseInput={"Name": "finance_catalog"})
    with pytest.raises(DeclarationError, match="left alone"):
        lake.catalog.declare([DAILY], redeclare=True)
    lake.catalog.drop(DAILY)
    apply_rebuild(lake, plan_rebuild(lake, [CommitLog([])]))
    left = glue.get_tables(DatabaseName="lab_catalog")["TableList"]
    assert [table["Name"] for table in left] == [DAILY.name]
    assert len(glue.get_databases()["DatabaseList"]) == 2


def test_our_database_goes_with_its_last_table(aws, lake):
    lake.catalog.declare([TOTALS])
    lake.catalog.drop(TOTALS)
    assert aws.client("glue").get_databases()["DatabaseList"] == []


def test_a_newer_format_is_refused(aws, lake):
    lake.catalog.declare([COUNTS])
    newer = GlueFormat(lake.storage.uri("")).table_input(COUNTS)
    newer["Parameters"]["civiclake.format"] = "2"
    aws.client("glue").update_table(DatabaseName="lab_catalog", TableInput=newer)
    with pytest.raises(NewerFormatError):
        lake.catalog.partitions(COUNTS)
