"""Creating the embedded server's data folder, and checking one that exists."""

import os
import shutil
import subprocess
from pathlib import Path

from catalog_layout.storage.local import sync
from civiclake.errors import PostgresError
from civiclake.postgres.launcher import MAJOR_VERSION, Launcher

USER = "civiclake"
DATABASE = "civiclake"

_INITDB_OPTIONS = [
    f"--username={USER}",
    # Only the owner of the socket's folder can connect.
    "--auth-local=trust",
    "--auth-host=reject",
    # Postgres's own Unicode rules: indexes stay valid when the home moves to another system.
    "--encoding=UTF8",
    "--locale=C",
    "--locale-provider=builtin",
    "--builtin-locale=C.UTF-8",
    "--no-instructions",
]
# Postgres needs these even when they are empty, and some ways of copying a home drop them.
_FOLDERS = [
    "pg_commit_ts",
    "pg_dynshmem",
    "pg_logical/mappings",
    "pg_logical/snapshots",
    "pg_notify",
    "pg_replslot",
    "pg_serial",
    "pg_snapshots",
    "pg_stat",
    "pg_stat_tmp",
    "pg_tblspc",
    "pg_twophase",
]


def prepare_cluster(data: Path, launcher: Launcher) -> None:
    if not data.exists():
        _create(data, launcher)
    found = (data / "PG_VERSION").read_text().strip()
    if found != MAJOR_VERSION:
        raise PostgresError(
            f"{data} was written by Postgres {found}, and this release runs {MAJOR_VERSION}. "
            "Use the release of civiclake that wrote it."
        )
    configuration = data / "postgresql.conf"
    configuration.write_bytes(Path(__file__).with_name(configuration.name).read_bytes())
    for folder in [data, *(data / name for name in _FOLDERS)]:
        launcher.hand_over(folder)


def _create(data: Path, launcher: Launcher) -> None:
    """Build it under another name, so that a crash never leaves half a cluster in place."""
    for abandoned in data.parent.glob("draft-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    temporary = data.with_name(f"draft-{os.getpid()}")
    launcher.hand_over(temporary)
    _run(launcher, "initdb", temporary, _INITDB_OPTIONS)
    single_user = ["--single", "-c", "exit_on_error=on", "postgres"]
    _run(launcher, "postgres", temporary, single_user, f"CREATE DATABASE {DATABASE}\n")
    temporary.rename(data)
    sync(data.parent)


def _run(launcher: Launcher, program: str, data: Path, arguments: list[str], sql: str = "") -> None:
    process = launcher.spawn(
        program, data, arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    output = process.communicate(sql.encode())[0].decode(errors="replace")
    if process.returncode:
        cause = " ".join(output.strip().splitlines()[-4:])
        raise PostgresError(f"Postgres could not be set up in {data.parent}: {cause}")
