"""The demo's open-data portal: a folder of invented files, served on loopback."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from civiclake.home import Home
from openarg_assets.portals.portal import Portal

PORTAL_ID = "villa_ejemplo"

# As a spreadsheet in Spanish saves it: a title, semicolons, decimal commas, Windows-1252.
TREES_2025 = """\
Censo de arbolado 2025;;;
;;;
Barrio;Especie;Ejemplares;Altura media
Centro;Jacarandá;412;9,5
Centro;Tipa;168;17,25
La Cañada;Jacarandá;95;7,8
Puerto;Ceibo;57;6,1
""".encode("cp1252")
TREES_2026 = """\
barrio,especie,ejemplares,altura_media,relevado
Centro,Jacarandá,431,9.7,2026-03-16
La Cañada,Jacarandá,140,7.1,2026-03-17
Puerto,Ceibo,61,6.3,2026-03-18
""".encode()
LATE_TREES = b"Puerto,Sauce,23,8.4,2026-04-02\n"
SQUARES = b"""{"type": "FeatureCollection", "features": [
  {"type": "Feature", "properties": {"nombre": "Plaza del Puerto", "codigo": "007"},
   "geometry": {"type": "Point", "coordinates": [-60.5, -33.1]}}]}"""
LOGIN_PAGE = b"<!DOCTYPE html><html><body>Ingrese su usuario</body></html>"

# Each dataset's files: the title, the file's name and its content.
DATASETS = {
    "arbolado": [
        ("Arbolado 2025", "2025.csv", TREES_2025),
        ("Arbolado 2026", "2026.csv", TREES_2026),
    ],
    "plazas": [
        ("Plazas", "plazas.geojson", SQUARES),
        ("Mantenimiento", "mantenimiento.csv", LOGIN_PAGE),
    ],
}

MART = f"""\
-- One row per neighborhood and census, with its number of trees.
SELECT barrio, right(_resource_identity, 4) AS censo, sum(ejemplares) AS ejemplares
FROM live_tables_by_pattern('{PORTAL_ID}::arbolado/*')
GROUP BY barrio, censo
"""


def folder_of(home: Home) -> Path:
    return home.path / "portal"


def publish(home: Home) -> None:
    """Write the files, the DCAT catalog that lists them, and a mart over them."""
    folder, datasets = folder_of(home), []
    folder.mkdir(exist_ok=True)
    for dataset, files in DATASETS.items():
        distributions = []
        for title, name, content in files:
            (folder / name).write_bytes(content)
            distributions.append(
                {"identifier": Path(name).stem, "title": title, "downloadURL": name}
            )
        datasets.append({"identifier": dataset, "title": dataset, "distribution": distributions})
    (folder / "data.json").write_text(json.dumps({"dataset": datasets}))
    home.marts.mkdir(exist_ok=True)
    (home.marts / "arbolado.sql").write_text(MART)


def add_late_row(home: Home) -> None:
    (folder_of(home) / "2026.csv").write_bytes(TREES_2026 + LATE_TREES)


@contextmanager
def serving(home: Home) -> Iterator[None]:
    """Serve the portal on a free port, and record that port in civiclake.toml."""
    handler = partial(_QuietHandler, directory=str(folder_of(home)))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/data.json"
        home.save_entries("portals", {PORTAL_ID: Portal(url=url)})
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object, **__: object) -> None:
        pass
