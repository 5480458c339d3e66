"""Landing each further format at a usual size and at ten times that, with its peak memory."""

import csv
import zipfile
from collections.abc import Callable, Iterator
from html import escape
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pyogrio
import shapely

from benchmarks.harness.bench import CACHE, Bench
from openarg_assets.database import connect
from source_files.tables.column_names import plain_name

PEAK_MB = 400


def run(bench: Bench) -> None:
    source = bench.generated("portal.csv", "make_portal_csv.py", "{out}")
    home = bench.home()
    connect(home.open().postgres_url()).close()
    for suffix, (write, most_rows) in FORMATS.items():
        for rows in most_rows // 10, most_rows:
            path = source.with_name(f"{rows}.{suffix}")
            if not path.exists():
                (unfinished := CACHE / path.name).unlink(missing_ok=True)
                write(source, unfinished, rows)
                unfinished.rename(path)
            landing = home.civiclake("raw", "land", path, "--portal=p", "--id", path.name, "--json")
            assert [table["rows"] for table in landing.json["tables"]] == [rows]
            name = f"{rows:,} rows of .{suffix} ({path.stat().st_size / 1e6:,.0f} MB)"
            bench.report(name, landing.seconds)
            bench.report(f"{name}, peak memory", landing.peak_mb, "MB", at_most=PEAK_MB)


def _columns(source: Path, rows: int) -> pa.Table:
    multiline = pyarrow.csv.ParseOptions(newlines_in_values=True)
    table = pyarrow.csv.read_csv(source, parse_options=multiline).slice(0, rows)
    return table.rename_columns([plain_name(name)[:10] for name in table.column_names])


def _records(source: Path, rows: int) -> Iterator[dict[str, str]]:
    with source.open(encoding="utf-8", newline="") as file:
        names = list(map(plain_name, next(reader := csv.reader(file))))
        for row in islice(reader, rows):
            yield dict(zip(names, map(escape, row), strict=True))


def _write_parquet(source: Path, path: Path, rows: int) -> None:
    pyarrow.parquet.write_table(_columns(source, rows), path)


def _write_geopackage(source: Path, path: Path, rows: int) -> None:
    table = _columns(source, rows)
    points = shapely.to_wkb(shapely.points(table["longitud"], table["latitud"]))
    layer = {"geometry_name": "geom", "geometry_type": "Point", "crs": "EPSG:4326"}
    pyogrio.write_arrow(
        table.append_column("geom", pa.array(points)), path, SPATIAL_INDEX="NO", **layer
    )


def _write_sqlite(source: Path, path: Path, rows: int) -> None:
    pyogrio.write_arrow(_columns(source, rows), path, driver="SQLite")


def _write_dbf(source: Path, path: Path, rows: int) -> None:
    pyogrio.write_arrow(_columns(source, rows), path, driver="ESRI Shapefile", RESIZE="YES")


def _write_xml(source: Path, path: Path, rows: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write("<rows>\n")
        for record in _records(source, rows):
            file.write(f"<row>{''.join(f'<{k}>{v}</{k}>' for k, v in record.items())}</row>\n")
        file.write("</rows>")


def _write_kml(source: Path, path: Path, rows: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('<kml xmlns="http://www.opengis.net/kml/2.2"><Document>\n')
        for record in _records(source, rows):
            point = f"<coordinates>{record.pop('longitud')},{record.pop('latitud')}</coordinates>"
            data = "".join(f'<SimpleData name="{k}">{v}</SimpleData>' for k, v in record.items())
            file.write(f"<Placemark><ExtendedData><SchemaData>{data}</SchemaData></ExtendedData>")
            file.write(f"<Point>{point}</Point></Placemark>\n")
        file.write("</Document></kml>")


def _write_kmz(source: Path, path: Path, rows: int) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(source.with_name(f"{rows}.kml"), "doc.kml")


def _write_html(source: Path, path: Path, rows: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(f"<table><tr><th>{'</th><th>'.join(next(_records(source, 1)))}</th></tr>\n")
        for record in _records(source, rows):
            file.write(f"<tr><td>{'</td><td>'.join(record.values())}</td></tr>\n")
        file.write("</table>")


FORMATS: dict[str, tuple[Callable[[Path, Path, int], None], int]] = {
    "parquet": (_write_parquet, 1_000_000),
    "sqlite": (_write_sqlite, 100_000),
    "gpkg": (_write_geopackage, 100_000),
    "dbf": (_write_dbf, 100_000),
    "xml": (_write_xml, 100_000),
    "kml": (_write_kml, 100_000),
    "kmz": (_write_kmz, 100_000),
    "xls": (_write_html, 100_000),
}
