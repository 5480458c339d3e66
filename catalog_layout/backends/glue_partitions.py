"""Glue's batch calls on one table's partitions: their size limits, and their partial failures."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tenacity

from catalog_layout.backends.glue_format import GlueFormat, GlueObject, expression
from catalog_layout.errors import CatalogError
from catalog_layout.schema.partitions import Filters, Partition, Values, describe
from catalog_layout.schema.tables import Table
from catalog_layout.storage import aws

WRITE_BATCH = 100
DELETE_BATCH = 25
GET_BATCH = 1000
FIRST_PAUSE_SECONDS = 0.02

ABSENT = "EntityNotFoundException"
EXISTS = "AlreadyExistsException"
CHANGED = "ConcurrentModificationException"
_TRANSIENT = (
    CHANGED,
    "InternalServiceException",
    "OperationTimeoutException",
    "ThrottlingException",
)


def attempts(doing: str, retried: Sequence[str] = ()) -> tenacity.Retrying:
    """An attempt that raises `TryAgain`, or meets one of these codes, is repeated after a pause."""

    def give_up(_: object) -> None:
        raise CatalogError(f"AWS Glue was still busy after {aws.MAX_ATTEMPTS} attempts at {doing}.")

    return tenacity.Retrying(
        stop=tenacity.stop_after_attempt(aws.MAX_ATTEMPTS),
        wait=tenacity.wait_random_exponential(FIRST_PAUSE_SECONDS),
        retry=tenacity.retry_if_exception(lambda error: aws.error_code(error) in retried),
        retry_error_callback=give_up,
    )


class GluePartitions:
    def __init__(self, glue: Any, form: GlueFormat, table: Table) -> None:
        self._glue = glue
        self._format = form
        self._table = table
        self._where = {"DatabaseName": table.database, "TableName": table.name}

    def put(self, partitions: Sequence[Partition]) -> None:
        """Create them, and update those that were there already."""
        inputs = {p.values: self._format.partition_input(p) for p in partitions}
        present = self._send(
            self._glue.batch_create_partition, "PartitionInputList", inputs, EXISTS
        )
        entries = {v: {"PartitionValueList": list(v), "PartitionInput": inputs[v]} for v in present}
        self._send(self._glue.batch_update_partition, "Entries", entries)

    def delete(self, partitions: Sequence[Partition]) -> None:
        keys = {p.values: {"Values": list(p.values)} for p in partitions}
        call = self._glue.batch_delete_partition
        self._send(call, "PartitionsToDelete", keys, ABSENT, DELETE_BATCH)

    def get(self, values: Sequence[Values]) -> Iterator[Partition]:
        pending = [{"Values": list(each)} for each in values]
        while pending:
            answer = attempts(f"reading {self._table}")(self._get_some, pending[:GET_BATCH])
            pending = pending[GET_BATCH:] + answer.get("UnprocessedKeys", [])
            yield from (self._format.partition(self._table, s) for s in answer["Partitions"])

    def search(self, filters: Filters) -> list[Partition]:
        """At least those that the filters allow."""
        if condition := expression(self._table, filters):
            # Glue parses it as SQL, in which a key may be a reserved word.
            with aws.tolerating("InvalidInputException"):
                return self._list(Expression=condition)
        return self._list()

    def _get_some(self, keys: list[GlueObject]) -> GlueObject:
        answer = self._glue.batch_get_partition(**self._where, PartitionsToGet=keys)
        if len(answer.get("UnprocessedKeys", [])) == len(keys):
            raise tenacity.TryAgain
        return answer

    def _list(self, **narrowing: str) -> list[Partition]:
        pages = self._glue.get_paginator("get_partitions").paginate(
            **self._where, **narrowing, ExcludeColumnSchema=True
        )
        return [self._format.partition(self._table, s) for p in pages for s in p["Partitions"]]

    def _send(
        self,
        call: Callable[..., GlueObject],
        argument: str,
        items: dict[Values, Any],
        expected: str | None = None,
        size: int = WRITE_BATCH,
    ) -> set[Values]:
        """A batch "succeeds" with a list of errors. Returns the items that met the expected one."""
        met = set()

        def send(pending: set[Values]) -> None:
            answer = call(**self._where, **{argument: [items[v] for v in sorted(pending)]})
            pending.clear()
            for failure in answer.get("Errors", ()):
                values = tuple(failure.get("PartitionValues") or failure["PartitionValueList"])
                detail = failure["ErrorDetail"]
                if detail["ErrorCode"] == expected:
                    met.add(values)
                elif detail["ErrorCode"] in _TRANSIENT:
                    pending.add(values)
                else:
                    raise CatalogError(
                        f"AWS Glue refused {describe(self._table, values)}: "
                        f"{detail['ErrorCode']}: {detail.get('ErrorMessage', '')}"
                    )
            if pending:
                raise tenacity.TryAgain

        for batch in aws.batches(list(items), size):
            attempts(f"writing partitions of {self._table}")(send, set(batch))
        return met
