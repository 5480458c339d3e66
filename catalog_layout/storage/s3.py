"""A lake in an S3 bucket."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.storage import aws
from catalog_layout.storage.interface import S3_SCHEME, Storage, StoredFile, checked_key

PARALLEL_FILES = 8
KEYS_PER_DELETE = 1000


class S3Storage(Storage):
    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix(S3_SCHEME).rstrip("/").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._s3 = aws.client("s3")

    def publish(self, files: Iterable[tuple[Path, str]]) -> None:
        with ThreadPoolExecutor(PARALLEL_FILES) as pool:
            for upload in [pool.submit(self._upload, *file) for file in files]:
                upload.result()

    def write(self, key: str, content: bytes) -> None:
        with aws.explained(self.uri(key)):
            self._s3.put_object(**self._object(key), Body=content)

    def write_all(self, contents: Mapping[str, bytes]) -> None:
        with ThreadPoolExecutor(PARALLEL_FILES) as pool:
            list(pool.map(self.write, contents, contents.values()))

    def create(self, key: str, content: bytes) -> bool:
        for _ in range(aws.MAX_ATTEMPTS):
            # S3 answers with a conflict while another conditional write is still under way.
            with aws.explained(self.uri(key)), aws.tolerating("ConditionalRequestConflict"):
                with aws.tolerating("PreconditionFailed"):
                    self._s3.put_object(**self._object(key), Body=content, IfNoneMatch="*")
                    return True
                return False
        raise CatalogError(f"{self.uri(key)} stayed busy with other writers.")

    def open(self, key: str) -> BinaryIO:
        with self._reading(key):
            return self._s3.get_object(**self._object(key))["Body"]

    def read_range(self, key: str, start: int, length: int) -> bytes:
        wanted = f"bytes={start}-{start + length - 1}"
        with self._reading(key):
            return self._s3.get_object(**self._object(key), Range=wanted)["Body"].read()

    def stat(self, key: str) -> StoredFile:
        with self._reading(key):
            head = self._s3.head_object(**self._object(key))
        return StoredFile(key, head["ContentLength"], head["LastModified"].timestamp())

    def list(self, folder: str) -> Iterator[StoredFile]:
        pages = self._s3.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=self._prefix + (f"{checked_key(folder)}/" if folder else "")
        )
        with aws.explained(self.uri(folder)):
            for entry in (entry for page in pages for entry in page.get("Contents", ())):
                # Consoles and Hadoop make empty objects that stand for folders.
                if not entry["Key"].endswith(("/", "_$folder$")):
                    key = entry["Key"].removeprefix(self._prefix)
                    yield StoredFile(key, entry["Size"], entry["LastModified"].timestamp())

    def delete(self, keys: Iterable[str]) -> None:
        objects = [{"Key": self._object(key)["Key"]} for key in keys]
        for batch in aws.batches(objects, KEYS_PER_DELETE):
            with aws.explained(self.uri("")):
                answer = self._s3.delete_objects(Bucket=self._bucket, Delete={"Objects": batch})
            if failures := answer.get("Errors"):
                key, message = failures[0]["Key"], failures[0]["Message"]
                raise CatalogError(f"{S3_SCHEME}{self._bucket}/{key} was not deleted: {message}")

    def local_path(self, key: str, scratch: Path) -> Path:
        copy = scratch / hashlib.sha256(key.encode()).hexdigest()[:32] / key.rpartition("/")[2]
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with self._reading(key):
                self._s3.download_file(**self._object(key), Filename=str(copy))
        return copy

    def uri(self, key: str) -> str:
        return f"{S3_SCHEME}{self._bucket}/{self._prefix}{key}"

    def _object(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + checked_key(key)}

    def _upload(self, source: Path, key: str) -> None:
        with aws.explained(self.uri(key)):
            self._s3.upload_file(Filename=str(source), **self._object(key))

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        with aws.explained(self.uri(key)), aws.tolerating("404", "NoSuchKey"):
            yield
            return
        raise MissingFileError(f"{self.uri(key)} is missing.")
