"""A CKAN portal on loopback, with one dataset for each resource, unless `datasets` names one."""

import json
from collections import defaultdict
from urllib.parse import parse_qs, urlsplit

from openarg_assets.portals.ckan import SEARCH_PATH
from source_files.download.request import DownloadPolicy
from tests.web_server import WebServer

QUICK = DownloadPolicy(attempts=2, first_backoff_seconds=0.001)
CSV = b"barrio,pozos\nNorte,3\nSur,5\n"


class CkanPortal(WebServer):
    def __init__(self, **options):
        super().__init__(**options)
        self.resources, self.datasets, self.max_rows = {}, {}, 1000
        self.serve(SEARCH_PATH, self.search)

    def publish(self, name, content=CSV, /, **fields):
        url = self.serve(f"/files/{name}", content)
        self.resources[name] = {"id": name, "name": name, "format": "CSV", "url": url, **fields}

    def search(self, request):
        query = parse_qs(urlsplit(request.path).query)
        start, rows = int(query["start"][0]), min(int(query["rows"][0]), self.max_rows)
        grouped = defaultdict(list)
        for name, resource in sorted(self.resources.items()):
            grouped[self.datasets.get(name, name)].append(resource)
        packages = [
            {"id": name, "name": name, "title": f"Dataset {name}", "resources": resources}
            for name, resources in [*grouped.items()][start : start + rows]
        ]
        result = {"count": len(grouped), "results": packages}
        request.reply(200, json.dumps({"success": True, "result": result}).encode())

    def bodies_sent(self):
        """The files downloaded since this was last asked."""
        log, self.log = self.log, []
        paths = [path for method, path, status in log if (method, status) == ("GET", 200)]
        return sorted(path.removeprefix("/files/") for path in paths if "/files/" in path)
