"""One spelling for the formats that catalogs state in free text, or that links suggest."""

import re
from pathlib import PurePosixPath

from openarg_assets.portals.pasted_links import without_query

TABLES = (
    *("csv", "tsv", "parquet", "geojson", "xlsx", "xls", "ods", "gpkg", "shp", "json", "jsonl"),
    *("px", "sqlite", "dbf", "zip", "gz", "kml", "kmz", "xml", "txt"),
)
"""From the best to land to the worst."""
SERVICE = "api"
NOT_TABLES = frozenset(
    {
        *("pdf", "doc", "docx", "odt", "rtf", "ppt", "pptx", "html", "htm", "xhtml", "rdf", "ttl"),
        *("jpg", "jpeg", "png", "gif", "svg", "tif", "tiff", "geotiff", "mp3", "mp4"),
        *("wms", "wfs", "wmts", "wcs", "gml", "gdb", "dxf", "dwg", "xsd", "rss", "atom", SERVICE),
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
    "geopackage": "gpkg",
    "sqlite": "sqlite",
    "pc-axis": "px",
    "dbase": "dbf",
    "web page": "html",
    "geoservice": SERVICE,
    "esri rest": SERVICE,
    "arcgis rest": SERVICE,
}


def stated_format(stated: str) -> str:
    """`.CSV`, `text/csv; charset=utf-8` and `csv (UTF-8)` are all `csv`."""
    stated = stated.lower()
    words = re.findall("[a-z0-9]+", stated)
    spelt = [name for spelling, name in _OTHER_SPELLINGS.items() if spelling in stated]
    known = [word for word in (*spelt, *words) if word in TABLES or word in NOT_TABLES]
    # Many things are XML that are no table: `application/rdf+xml`.
    return min(known, key=lambda word: (word == "xml", word in NOT_TABLES), default=" ".join(words))


def link_format(url: str) -> str:
    """The link's extension, if it is one that says something."""
    extension = PurePosixPath(without_query(url)).suffix[1:].lower()
    return extension if extension in TABLES or extension in NOT_TABLES else ""
