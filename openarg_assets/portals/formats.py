"""One spelling for the formats that catalogues state in free text, or that links suggest."""

import re
from pathlib import PurePosixPath

TABLES = frozenset(
    {"csv", "tsv", "txt", "xlsx", "xls", "ods", "json", "jsonl", "geojson", "shp", "zip", "gz"}
)
NOT_TABLES = frozenset(
    {
        *("pdf", "doc", "docx", "odt", "rtf", "ppt", "pptx", "html", "htm", "xml", "rdf", "ttl"),
        *("jpg", "jpeg", "png", "gif", "svg", "tif", "tiff", "geotiff", "mp3", "mp4"),
        *("wms", "wfs", "wmts", "wcs", "kml", "kmz", "gml", "gpkg", "gdb", "dxf", "dwg"),
        *("rar", "7z", "sav", "dta", "mdb", "accdb"),
    }
)
_OTHER_SPELLINGS = {
    "spreadsheetml": "xlsx",
    "excel": "xls",
    "opendocument.spreadsheet": "ods",
    "geo+json": "geojson",
    "ndjson": "jsonl",
    "shapefile": "shp",
    "gzip": "gz",
    "tab-separated": "tsv",
    "comma-separated": "csv",
}


def stated_format(stated: str) -> str:
    """`.CSV`, `text/csv; charset=utf-8` and `csv (UTF-8)` are all `csv`."""
    stated = stated.lower()
    words = re.findall("[a-z0-9]+", stated)
    spelt = [name for spelling, name in _OTHER_SPELLINGS.items() if spelling in stated]
    found = [w for w in (*spelt, *words) if w in TABLES] + [w for w in words if w in NOT_TABLES]
    return found[0] if found else " ".join(words)


def link_format(url: str) -> str:
    """The link's extension, if it is one that says something."""
    extension = PurePosixPath(re.split("[?#]", url)[0]).suffix[1:].lower()
    return extension if extension in TABLES or extension in NOT_TABLES else ""
