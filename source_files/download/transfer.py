"""Putting one file together from as many replies as it takes to be sure of its end.

A reply that breaks off is resumed with `Range` and `If-Range`. A reply that ends only because the
connection closed may have broken off too, so the rest is asked for in the same way. The server
then says that there is none, or sends it, or sends the whole file again for comparison.
"""

import hashlib
import re
import zipfile
from collections.abc import Callable
from typing import BinaryIO

import httpx

from source_files.download import replies
from source_files.download.errors import DownloadError, Failure
from source_files.download.request import Validators

MAX_RESUMPTIONS = 500
# How servers and their firewalls turn down a request for a range.
_RANGE_REFUSED = (400, 403, 406, 412, 416, 501)
_CONTENT_RANGE = re.compile(r"bytes[ =](?:(?P<start>\d+)-\d+|\*)/(?:(?P<total>\d+)|\*)")

ByteProgress = Callable[[int, int | None], None]


class Transfer:
    """Writes the file at `url` to `out`. Until it `is_done`, send `headers` and `receive`."""

    def __init__(
        self,
        url: str,
        out: BinaryIO,
        max_bytes: int,
        known: Validators | None = None,
        progress: ByteProgress | None = None,
        check_room: Callable[[int], None] = lambda size: None,
    ) -> None:
        self.url, self._out, self._max_bytes, self._known = url, out, max_bytes, known
        self._progress, self._check_room = progress, check_room
        self.is_done = False
        self.source: httpx.Response | None = None
        """The reply that the bytes began in. None if the file has not changed since `known`."""
        self.size = 0
        self.digest = hashlib.sha256()
        self._total: int | None = None
        self._ended_unconfirmed = False
        self._longest_unconfirmed: int | None = None
        self._resumptions_left = MAX_RESUMPTIONS

    def headers(self, target: httpx.URL) -> dict[str, str]:
        if self.source is None:
            return replies.conditions(self.url, target, self._known)
        # A position in a file means nothing in a reply that is compressed on the way.
        headers = {"Accept-Encoding": "identity"}
        if self._asks_for_the_rest:
            headers["Range"] = f"bytes={self.size}-"
            if validator := replies.range_validator(self.source):
                headers["If-Range"] = validator
        return headers

    def expects(self, reply: httpx.Response) -> bool:
        asked, status = reply.request.headers, reply.status_code
        if status == httpx.codes.NOT_MODIFIED:
            return "if-none-match" in asked or "if-modified-since" in asked
        is_about_range = status == httpx.codes.PARTIAL_CONTENT or status in _RANGE_REFUSED
        return status in replies.WHOLE or (is_about_range and "range" in asked)

    def receive(self, reply: httpx.Response) -> None:
        """Take in a reply that it `expects`."""
        if reply.status_code == httpx.codes.NOT_MODIFIED:
            reply.read()  # Only a finished reply gives its connection back.
            self.is_done = True
        elif reply.status_code in replies.WHOLE:
            self._receive_whole(reply)
        else:
            self._receive_rest(reply)

    def gained_ground(self, size_before: int) -> bool:
        """Whether a failed request leaves less to ask for than there was before it."""
        return self.size > size_before and self._asks_for_the_rest

    @property
    def _asks_for_the_rest(self) -> bool:
        if not (self.source and self.size and self._resumptions_left):
            return False
        can_join = replies.range_validator(self.source) and not replies.is_compressed(self.source)
        return self._ended_unconfirmed or bool(can_join)

    def _receive_whole(self, reply: httpx.Response) -> None:
        if "range" in reply.request.headers:
            self._resumptions_left -= 1
        self._total = replies.stated_size(reply)
        replies.check_size(self.url, self._total, self._max_bytes)
        self._discard()
        self._check_room(self._total or 0)
        self.source = reply
        self._append(reply)
        longest = self._longest_unconfirmed
        # A zip ends in its directory. Two downloads are compared by size alone, since a file that
        # is made on request may hold the time.
        if replies.marks_its_end(reply) or self.size == longest or zipfile.is_zipfile(self._out):
            self.is_done = True
            return
        self._out.seek(self.size)
        self._ended_unconfirmed, self._longest_unconfirmed = True, max(self.size, longest or 0)
        if longest is not None:
            raise self._cut_short(f"one download had {longest:,} bytes and another {self.size:,}")

    def _receive_rest(self, reply: httpx.Response) -> None:
        self._resumptions_left -= 1
        stated = _CONTENT_RANGE.match(reply.headers.get("content-range", ""))
        total = int(stated["total"]) if stated and stated["total"] else None
        is_past_the_end = reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE
        if is_past_the_end and total == self.size and self._total in (None, total):
            self.is_done = True
        elif stated and total and stated["start"] == str(self.size) and self._joins(reply, total):
            replies.check_size(self.url, total, self._max_bytes)
            self._total, self._ended_unconfirmed, start = total, False, self.size
            self._append(reply)
            self.is_done = self.size == total
            if not start < self.size <= total:
                self._resumptions_left = 0
                raise self._cut_short("the server sent a range other than the one asked for")
        else:
            # The file is downloaded afresh. What the server said of its size still counts.
            self._resumptions_left = 0
            if self._longest_unconfirmed is not None and total:
                self._longest_unconfirmed = total

    def _joins(self, reply: httpx.Response, total: int) -> bool:
        """Not every server heeds `If-Range`, and a link may by now lead elsewhere."""
        assert self.source
        return (
            reply.status_code == httpx.codes.PARTIAL_CONTENT
            and self._total in (None, total)
            and not replies.is_compressed(reply)
            and replies.is_same_version(self.source, reply)
        )

    def _append(self, reply: httpx.Response) -> None:
        is_compressed = replies.is_compressed(reply)
        for chunk in replies.body_chunks(reply):
            replies.check_size(self.url, self.size + len(chunk), self._max_bytes)
            self.size += self._out.write(chunk)
            self.digest.update(chunk)
            if self._progress:
                received = reply.num_bytes_downloaded if is_compressed else self.size
                self._progress(received, self._total)

    def _discard(self) -> None:
        if self.size:  # ext4 writes a truncated file to disk as it is closed, even an empty one
            self._out.seek(0)
            self._out.truncate()
        self.size, self.digest, self._ended_unconfirmed = 0, hashlib.sha256(), False

    def _cut_short(self, evidence: str) -> DownloadError:
        return DownloadError(self.url, Failure.TRUNCATED, f"the reply may be cut short: {evidence}")
