"""`bare_copy.py FILE URL plain|local`: the file's bytes into COPY, with no key and no lineage."""

import sys
from pathlib import Path

import psycopg
from portal_csv import COLUMNS

path, url, spelling = sys.argv[1:]
columns, options = COLUMNS, ""
if spelling == "local":
    # Postgres reads no decimal commas.
    columns = {name: kind.replace("numeric", "text") for name, kind in COLUMNS.items()}
    options = ", DELIMITER ';', ENCODING 'WIN1252'"

with psycopg.connect(url) as db, Path(path).open("rb") as file:
    db.execute("SET DateStyle = 'ISO, DMY'")
    db.execute(f"CREATE TABLE loaded ({', '.join(map(' '.join, columns.items()))})")
    with db.cursor().copy(f"COPY loaded FROM STDIN (FORMAT csv, HEADER{options})") as copy:
        while block := file.read(1 << 20):
            copy.write(block)
