"""S3 and Glue on loopback: a moto server, under a layer that adds what real Glue does.

Sizes come from botocore's description of the service. The layer also checks `VersionId`, pages
every listing and, when asked, throttles calls and fails single partitions inside a batch.
"""

import json
import logging
import os
import re
import threading
from collections import Counter
from contextlib import contextmanager

import boto3
import botocore.session
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server
from werkzeug.test import EnvironBuilder

PAGE_SIZE = 7
_LISTINGS = {
    "GetDatabases": "DatabaseList",
    "GetTables": "TableList",
    "GetPartitions": "Partitions",
}
# For each batch write: its list of items, and the name of the values in an item and in an error.
_BATCH_WRITES = {
    "BatchCreatePartition": ("PartitionInputList", "Values", "PartitionValues"),
    "BatchUpdatePartition": ("Entries", "PartitionValueList", "PartitionValueList"),
    "BatchDeletePartition": ("PartitionsToDelete", "Values", "PartitionValues"),
}


class Refusal(Exception):
    def __init__(self, code, message):
        self.body = {"__type": code, "Message": message}


class StrictAws:
    def __init__(self):
        self.calls = []
        self.bytes_sent = 0
        """What S3 has answered with so far."""
        self.is_read_only = False
        """Whether S3 refuses every change."""
        self.throttle = Counter()
        """For each operation, how many of its next calls are throttled."""
        self.partition_errors = {}
        """For a partition's values, the error codes that its next writes meet."""
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._model = botocore.session.get_session().get_service_model("glue")
        self._turn = threading.Lock()  # moto's state is not thread-safe.
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ENDPOINT_URL_S3": self.url,
            "AWS_ENDPOINT_URL_GLUE": self.url,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }

    def client(self, service):
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
        return boto3.client(service, "us-east-1", endpoint_url=self.url, **keys)

    def new_bucket(self):
        """The URL of an empty place for a lake."""
        name = f"lake-{os.urandom(6).hex()}"
        self.client("s3").create_bucket(Bucket=name)
        return f"s3://{name}/files"

    def empty_glue(self):
        self.throttle.clear()
        self.partition_errors.clear()
        for database in self._ask_moto("GetDatabases", {})["DatabaseList"]:
            self._ask_moto("DeleteDatabase", {"Name": database["Name"]})
        self.calls.clear()

    def _serve(self, environ, start_response):
        service, _, operation = environ.get("HTTP_X_AMZ_TARGET", "").partition(".")
        with self._turn:
            if service != "AWSGlue":
                if self.is_read_only and environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
                    denied = Response("<Error><Code>AccessDenied</Code></Error>", 403)
                    return denied(environ, start_response)
                chunks = list(self._moto(environ, start_response))
                self.bytes_sent += sum(map(len, chunks))
                return chunks
            try:
                body, status = self._glue(operation, json.loads(Request(environ).data)), 200
            except Refusal as refusal:
                body, status = refusal.body, 400
        answer = Response(json.dumps(body), status, content_type="application/x-amz-json-1.1")
        return answer(environ, start_response)

    def _glue(self, operation, request):
        self.calls.append((operation, dict(request)))
        if self.throttle[operation] > 0:
            self.throttle[operation] -= 1
            raise Refusal("ThrottlingException", "Rate exceeded")
        _check_sizes(self._model.operation_model(operation).input_shape, request)
        if "TableInput" in request:
            self._check_table(operation, request)
            # Glue fills this in, and Trino counts on that to read its own views back.
            request["TableInput"]["StorageDescriptor"].setdefault("NumberOfBuckets", 0)
        if re.search(r"\b(order|select)\b", request.get("Expression", "")):
            raise Refusal("InvalidInputException", "Unsupported expression")
        if operation in _LISTINGS:
            return self._page(operation, request)
        if operation in _BATCH_WRITES:
            return self._batch_write(operation, request)
        if operation == "BatchGetPartition":
            keys = request["PartitionsToGet"]
            served = max(PAGE_SIZE, len(keys) // 2)
            answer = self._ask_moto(operation, request | {"PartitionsToGet": keys[:served]})
            return answer | {"UnprocessedKeys": keys[served:]}
        return self._ask_moto(operation, request)

    def _check_table(self, operation, request):
        table = request["TableInput"]
        columns = table["StorageDescriptor"]["Columns"] + table.get("PartitionKeys", [])
        names = [column["Name"] for column in columns]
        legal = all(re.fullmatch(r"[a-z][a-z0-9_]*", name) for name in [table["Name"], *names])
        if not legal or len(set(names)) < len(names):
            raise Refusal("InvalidInputException", f"Illegal or repeated name among {names}")
        if operation == "UpdateTable" and "VersionId" in request:
            where = {"DatabaseName": request["DatabaseName"], "Name": table["Name"]}
            if self._ask_moto("GetTable", where)["Table"]["VersionId"] != request["VersionId"]:
                raise Refusal("ConcurrentModificationException", "The table has changed")

    def _page(self, operation, request):
        start = int(request.pop("NextToken", 0))
        items = self._ask_moto(operation, request)[_LISTINGS[operation]]
        end = start + PAGE_SIZE
        more = {"NextToken": str(end)} if end < len(items) else {}
        return {_LISTINGS[operation]: items[start:end], **more}

    def _batch_write(self, operation, request):
        listing, in_item, in_error = _BATCH_WRITES[operation]
        passed, errors = [], []
        for item in request[listing]:
            if codes := self.partition_errors.get(tuple(item[in_item])):
                detail = {"ErrorCode": codes.pop(0), "ErrorMessage": "Injected"}
                errors.append({in_error: item[in_item], "ErrorDetail": detail})
            else:
                passed.append(item)
        answer = self._ask_moto(operation, request | {listing: passed})
        return {"Errors": errors + answer.get("Errors", [])}

    def _ask_moto(self, operation, request):
        headers = {
            "X-Amz-Target": f"AWSGlue.{operation}",
            "Content-Type": "application/x-amz-json-1.1",
            "Authorization": "AWS4-HMAC-SHA256 Credential=testing/0/us-east-1/glue/aws4_request",
        }
        built = EnvironBuilder(
            method="POST", base_url=self.url, headers=headers, data=json.dumps(request)
        )
        response = Response.from_app(self._moto, built.get_environ())
        body = json.loads(response.get_data() or "{}")
        if response.status_code != 200:
            raise Refusal(body["__type"], body.get("Message") or body.get("message", ""))
        return body


def _check_sizes(shape, value):
    limits = shape.metadata
    if isinstance(value, str | list | dict):
        if not limits.get("min", 0) <= len(value) <= limits.get("max", len(value)):
            raise Refusal("ValidationException", f"{shape.name} has length {len(value)}")
        if isinstance(value, str) and "\n" in value and r"\n" not in limits.get("pattern", r"\n"):
            raise Refusal("ValidationException", f"{shape.name} has a line break")
    if shape.type_name == "structure":
        for name, member in value.items():
            _check_sizes(shape.members[name], member)
    elif shape.type_name == "list":
        for item in value:
            _check_sizes(shape.member, item)
    elif shape.type_name == "map":
        for name, item in value.items():
            _check_sizes(shape.key, name)
            _check_sizes(shape.value, item)


@contextmanager
def strict_aws():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    aws = StrictAws()
    aws.empty_glue()  # moto keeps one state for the whole process.
    thread = threading.Thread(target=aws._server.serve_forever, daemon=True)
    thread.start()
    try:
        yield aws
    finally:
        aws._server.shutdown()
        thread.join()
        aws._server.server_close()
