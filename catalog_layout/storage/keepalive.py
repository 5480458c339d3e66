"""TCP keepalive for our Postgres sessions, so that each end notices within minutes a dead peer.

With the system's defaults, a machine that lost power keeps its locks for over two hours.
"""

from typing import Any

CLIENT_KEEPALIVE: dict[str, Any] = {
    "keepalives_idle": 60,
    "keepalives_interval": 10,
    "keepalives_count": 6,
}
"""Arguments for `psycopg.connect`."""

SERVER_KEEPALIVE = ", ".join(
    f"set_config('tcp_{name}', '{value}', false) AS {name}"
    for name, value in CLIENT_KEEPALIVE.items()
)
"""A SELECT list. Connection poolers refuse these settings as options of the connection."""


def keep_alive(connection: Any) -> None:
    """Ask the server for its half, on a new psycopg connection."""
    connection.execute(f"SELECT {SERVER_KEEPALIVE}")
    connection.commit()
