"""`LINKS.json POSTGRES_URL`: GET, CREATE TABLE and COPY for each link, and nothing else."""

import json
import sys
from pathlib import Path

import httpx
import psycopg

links, url = sys.argv[1:]
with httpx.Client() as client, psycopg.connect(url) as db:
    for number, link in enumerate(json.loads(Path(links).read_text())):
        body = client.get(link).raise_for_status().content
        columns = ", ".join(f"{name} text" for name in body.split(b"\n")[0].decode().split(","))
        db.execute(f"CREATE TABLE t{number} ({columns})")
        with db.cursor().copy(f"COPY t{number} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(body)
        db.commit()
