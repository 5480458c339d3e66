"""Rate limits for one host: few connections, a steady pace, and a pause when it is down."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from source_files.download.errors import DownloadError, Failure
from source_files.download.request import DownloadPolicy

# Without this, each of a dead host's thousand files would wait out its own timeouts.
FAILURES_UNTIL_DOWN = 12
SECONDS_DOWN = 300


class Host:
    """The turns that all threads of one downloader take at one host."""

    def __init__(self, policy: DownloadPolicy) -> None:
        self._policy = policy
        self._connections = threading.Semaphore(policy.connections_per_host)
        self._lock = threading.Lock()
        self._interval = policy.seconds_between_requests
        self._next_turn = 0.0
        self._failures_in_a_row = 0
        self._down_until = 0.0

    @contextmanager
    def turn(self, url: str) -> Iterator[None]:
        """Wait for a free connection and for the host's pace, and hold the connection."""
        with self._connections:
            with self._lock:
                now = time.monotonic()
                if now < self._down_until:
                    cause = f"the host failed or put off the last {FAILURES_UNTIL_DOWN} requests"
                    raise DownloadError(url, Failure.CONNECTION, cause, retry=False)
                start = max(now, self._next_turn)
                self._next_turn = start + self._interval
            if start > now:
                time.sleep(start - now)
            yield

    def slow_to(self, seconds_between_requests: float) -> None:
        longest = self._policy.longest_retry_after_seconds
        self._interval = max(self._interval, min(seconds_between_requests, longest))

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next_turn = max(self._next_turn, time.monotonic() + seconds)

    def answered(self) -> None:
        self._failures_in_a_row = 0

    def did_not_answer(self) -> None:
        with self._lock:
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= FAILURES_UNTIL_DOWN:
                self._down_until = time.monotonic() + SECONDS_DOWN
