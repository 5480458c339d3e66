"""Tells Dagster which publishers have changed outside it, so that it need not scan them all.

A message is an empty file in the publisher's folder. A sensor reports that publisher's state, and
then deletes the file.
"""

import time
import uuid
from collections import defaultdict
from contextlib import suppress
from itertools import islice

from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake

FOLDER = "hospital/notices"
MESSAGES_LISTED = 200


def notify(lake: Lake, publisher_id: str) -> None:
    # A full disk must not make a committed load look failed, nor hide why a file was refused.
    with suppress(CatalogError):
        lake.storage.write(f"{FOLDER}/{publisher_id}/{time.time_ns()}-{uuid.uuid4().hex[:8]}", b"")


def pending(lake: Lake) -> dict[str, list[str]]:
    """The keys of some publishers' messages, oldest first."""
    messages = defaultdict(list)
    for key in sorted(file.key for file in islice(lake.storage.list(FOLDER), MESSAGES_LISTED)):
        messages[key.split("/")[-2]].append(key)
    return messages
