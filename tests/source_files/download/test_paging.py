"""APIs that send 1,000 rows unless they are asked for more."""

import csv
import io
import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from source_files.download.downloader import Downloader
from source_files.download.errors import DownloadError, TooLargeError
from tests.web_server import WebServer

CMS = "/data-api/v1/dataset/f6f6505c-e8b0-4d57-b258-e2b94133aaf2/data"


def records(count):
    return [{"n": str(n), "note": 'two\n"lines"' * (n % 7 == 0)} for n in range(count)]


def encoded(rows, path):
    if path.endswith(".csv"):
        writer = csv.DictWriter(text := io.StringIO(), ["n", "note"])
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue().encode()
    return json.dumps({"features": rows} if path.endswith(".geojson") else rows).encode()


def decoded(body, path):
    if path.endswith(".csv"):
        return list(csv.DictReader(io.StringIO(body.decode(), newline="")))
    return json.loads(body)["features"] if path.endswith(".geojson") else json.loads(body)


@pytest.fixture
def download(tmp_path):
    with WebServer() as server, Downloader() as downloader:

        def download(link, rows, *, most=1500, heeds_offset=True, max_bytes=10**7):
            path = urlsplit(link).path

            def page(request):
                asked = dict(parse_qsl(urlsplit(request.path).query.replace("$limit", "size")))
                start = int(asked.get("offset", asked.get("$offset", 0))) if heeds_offset else 0
                size = min(int(asked.get("size", 1000)), most)
                request.reply(200, encoded(rows[start : start + size], path))

            server.serve(path, page)
            got = downloader.download(server.url + link, tmp_path / "file", max_bytes=max_bytes)
            return decoded(got.path.read_bytes(), path)

        yield download


@pytest.mark.parametrize("count", [0, 999, 1000, 3000, 4321])
@pytest.mark.parametrize(
    "link",
    [*(f"/resource/ab12-cd34.{kind}" for kind in ("csv", "json", "geojson")), f"{CMS}?keyword=a"],
)
def test_every_page_is_fetched(download, link, count):
    assert download(link, records(count)) == records(count)


def test_a_link_that_states_its_size_gets_that_many(download):
    assert download("/resource/ab12-cd34.csv?$limit=1200", records(4000)) == records(1200)


def test_a_server_that_cannot_page_is_refused(download, tmp_path):
    with pytest.raises(DownloadError, match="the same 1,000 rows for every page"):
        download(CMS, records(3000), most=1000, heeds_offset=False)
    assert not (tmp_path / "file").exists()


def test_the_cap_holds_over_all_pages(download):
    with pytest.raises(TooLargeError):
        download(CMS, records(9000), max_bytes=100_000)
