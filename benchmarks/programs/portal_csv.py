"""What the peers are told of make_portal_csv.py's table. civiclake has to work it out."""

from datetime import UTC, datetime

COLUMNS = {
    "id": "bigint",
    "fecha": "date",
    "codigo_provincia": "text",
    "provincia": "text",
    "localidad": "text",
    "cue": "text",
    "categoria": "text",
    "cantidad": "bigint",
    "importe": "numeric",
    "latitud": "numeric",
    "longitud": "numeric",
    "observaciones": "text",
}
# 135 characters, the usual length of a CKAN download link.
SOURCE_URL = (
    "https://datos.example.org/dataset/b8418d41-8e0c-4e85-8aa8-80d51a840132"
    "/resource/811bf426-fc36-4f20-b2e1-59bdbb938153/download/obras.csv"
)
LINEAGE = {
    "_source_url": SOURCE_URL,
    "_source_file_hash": "9f" * 32,
    "_parser_version": "1",
    "_collector_version": "1",
    "_ingested_at": datetime.now(UTC),
}
