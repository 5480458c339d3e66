"""Database and table names. They are derived from where the files are, and never configured."""

import re

from catalog_layout.errors import DeclarationError

BUCKETS = ("input-raw", "input-clean", "result-raw", "result-clean")
# Tables that are added by name have no bucket. Their files stand beside the buckets, here.
NAMED_TABLES_FOLDER = "named"
# Raw buckets hold whatever arrived, so only a table that is declared there is looked at.
CATALOGED_BUCKETS = ("input-clean", "result-clean", NAMED_TABLES_FOLDER)
DATABASE_SUFFIX = "_catalog"
MAX_NAME_LENGTH = 255

_IDENTIFIER = re.compile(r"[a-z][a-z0-9_]*")


def database_name(tributary: str) -> str:
    """`seqauto` gives `seqauto_catalog`."""
    return legal(_underscored(tributary) + DATABASE_SUFFIX, f"tributary {tributary!r}")


def table_name(bucket: str, folder: str) -> str:
    """Bucket `input-clean` and folder `meta` give `input_clean_meta`."""
    if bucket not in BUCKETS:
        raise DeclarationError(f"Bucket {bucket!r} is not one of {', '.join(BUCKETS)}.")
    if not folder:
        raise DeclarationError(f"A table in bucket {bucket!r} needs a folder.")
    return legal(_underscored(f"{bucket}_{folder}"), f"folder {folder!r} of bucket {bucket!r}")


def unreserved_name(name: str) -> str:
    """Check the name of a table that is added by name, and so belongs to no bucket."""
    for bucket in BUCKETS:
        if f"{_underscored(name)}_".startswith(f"{_underscored(bucket)}_"):
            raise DeclarationError(
                f"Table name {name!r} starts with a prefix that is reserved for bucket {bucket!r}. "
                "Choose another name, or declare the table by bucket and folder."
            )
    return legal(name, f"table {name!r}")


def legal(name: str, origin: str) -> str:
    """Return `name` if Glue, Athena and DuckDB all take it as it is."""
    if len(name) > MAX_NAME_LENGTH:
        raise DeclarationError(f"The name of {origin} is over {MAX_NAME_LENGTH} characters long.")
    if not _IDENTIFIER.fullmatch(name):
        raise DeclarationError(
            f"The name {name!r}, from {origin}, is not legal: a catalog name starts with a "
            "letter and holds only a-z in lower case, 0-9 and _."
        )
    return name


def _underscored(key: str) -> str:
    return key.replace("-", "_")
