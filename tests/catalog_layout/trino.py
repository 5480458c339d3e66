"""A one-node Trino on loopback, with a Hive and an Iceberg catalog on the tests' S3 and Glue."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import partial

import httpx

START_SECONDS = 600
_JAVA_OPTIONS = [
    "-Xmx2G",
    "-XX:+UseG1GC",
    "-XX:TieredStopAtLevel=1",
    "-Djdk.attach.allowAttachSelf",
]


@contextmanager
def running_trino(installation, folder, aws):
    """Gives a function from SQL to rows."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    _configure(installation, folder, aws, port)
    command = ["java", *_JAVA_OPTIONS, "-cp", f"{installation}/lib/*", "-Dconfig=config.properties"]
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        headers={"X-Trino-User": "tests", "X-Trino-Catalog": "glue"},
        timeout=120,
        trust_env=False,
    )
    with (folder / "trino.log").open("w") as log, client:
        server = subprocess.Popen(
            [*command, "io.trino.server.TrinoServer"],
            cwd=folder,
            env=os.environ | aws.environment,
            stdout=log,
            stderr=log,
        )
        try:
            _wait_for(server, client, log.name)
            yield partial(_query, client)
        finally:
            server.kill()
            server.wait()


def _configure(installation, folder, aws, port):
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "plugin").mkdir()
    for plugin in ("plugin/hive", "plugin/iceberg"):
        (folder / plugin).symlink_to(installation / plugin)
    server = {
        "node.environment": "tests",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "discovery.uri": f"http://127.0.0.1:{port}",
    }
    on_moto = {
        "hive.metastore.glue.region": "us-east-1",
        "hive.metastore.glue.endpoint-url": aws.url,
        "hive.metastore.glue.aws-access-key": "testing",
        "hive.metastore.glue.aws-secret-key": "testing",
        "hive.s3.endpoint": aws.url,
        "hive.s3.region": "us-east-1",
        "hive.s3.aws-access-key": "testing",
        "hive.s3.aws-secret-key": "testing",
        "hive.s3.path-style-access": "true",
    }
    hive = on_moto | {
        "connector.name": "hive",
        "hive.metastore": "glue",
        "hive.recursive-directories": "true",  # As in Athena.
        "hive.table-statistics-enabled": "false",  # moto lacks the calls.
    }
    iceberg = on_moto | {"connector.name": "iceberg", "iceberg.catalog.type": "glue"}
    files = {"config": server, "etc/catalog/glue": hive, "etc/catalog/iceberg": iceberg}
    for name, settings in files.items():
        lines = (f"{key}={value}\n" for key, value in settings.items())
        (folder / f"{name}.properties").write_text("".join(lines))


def _wait_for(server, client, log):
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError, RuntimeError):
            if _query(client, "SELECT count(*) FROM system.runtime.nodes") == [[1]]:
                return
        time.sleep(1)
    raise RuntimeError(f"Trino did not start. See {log}")


def _query(client, sql):
    rows, reply = [], client.post("/v1/statement", content=sql)
    while True:
        page = reply.raise_for_status().json()
        if "error" in page:
            raise RuntimeError(f"{page['error']['message']}\n{sql}")
        rows += page.get("data", [])
        if "nextUri" not in page:
            return rows
        reply = client.get(page["nextUri"])
