"""Clients for AWS. boto3 finds the region, the credentials and any other endpoint as usual."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from catalog_layout.errors import CatalogError

try:
    import boto3
    from boto3.exceptions import Boto3Error
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError
except ImportError as missing:
    raise CatalogError("S3 and Glue need boto3: pip install 'civiclake[aws]'.") from missing

MAX_ATTEMPTS = 10
MAX_CONNECTIONS = 32

T = TypeVar("T")


def client(service: str) -> Any:
    config = Config(
        retries={"mode": "standard", "total_max_attempts": MAX_ATTEMPTS},
        max_pool_connections=MAX_CONNECTIONS,
    )
    with explained(service):
        return boto3.Session().client(service, config=config)


@contextmanager
def explained(place: str) -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise CatalogError(f"AWS, {place}: {error}") from error


@contextmanager
def tolerating(*codes: str) -> Iterator[None]:
    """Leave the block, rather than fail, where AWS answers with one of these codes."""
    try:
        yield
    except ClientError as error:
        if error_code(error) not in codes:
            raise


def error_code(error: BaseException) -> str | None:
    return error.response["Error"]["Code"] if isinstance(error, ClientError) else None


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
