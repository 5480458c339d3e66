import json

import pytest

from openarg_assets.errors import RawLayerError
from openarg_assets.harvest.identities import Listed, source_ids
from openarg_assets.portals import ckan, dcat
from openarg_assets.portals.catalog import open_catalog
from openarg_assets.portals.formats import stated_format
from openarg_assets.portals.listing import PortalCatalogError
from openarg_assets.portals.portal import KNOWN_PORTALS, Portal, find_portal
from openarg_assets.portals.selection import is_wanted, reason_to_skip
from source_files.download.downloader import Downloader
from tests.openarg_assets.ckan_portal import QUICK, CkanPortal

DATASET = {
    "identifier": "d1",
    "title": "Producción de petróleo",
    "publisher": {"name": "Secretaría de Energía"},
    "keyword": ["hidrocarburos"],
    "distribution": [
        {"title": "Pozos", "downloadURL": "files/pozos.csv", "mediaType": "text/csv"},
        {"title": "Informe", "accessURL": "/informe.pdf"},
    ],
}


@pytest.fixture
def site():
    with CkanPortal() as site:
        yield site


@pytest.fixture
def listed(site, tmp_path):
    def listed(path="", kind=None):
        with Downloader(QUICK) as downloader:
            catalog = open_catalog(downloader, site.url + path, kind, tmp_path)
            return catalog.kind, [resource for page in catalog.pages for resource in page]

    return listed


@pytest.mark.parametrize(
    ("name", "count", "datasets", "resources"),
    [
        ("ckan_package_search_birmingham.json", 38, 10, 54),
        ("ckan_package_search_zurich_result.json", 102, 3, 26),
    ],
)
def test_recorded_ckan_pages(corpus, name, count, datasets, resources):
    stated, packages = ckan.parse_page(json.loads((corpus / "portal" / name).read_bytes()), name)
    found = [resource for package in packages for resource in ckan.resources_of(package)]
    assert (stated, len(packages), len(found)) == (count, datasets, resources)
    assert len({resource.listed_id for resource in found}) == resources
    assert all(resource.url.startswith("http") and resource.dataset.title for resource in found)


def test_recorded_data_json(corpus):
    datasets, _ = dcat.parse_catalog(
        json.loads((corpus / "portal/datos_gob_ar_2017_data.json").read_bytes()), ""
    )
    found = [resource for dataset in datasets for resource in dcat.resources_of(dataset)]
    assert (len(datasets), len({resource.listed_id for resource in found})) == (72, 322)
    assert [each.format for each in found if reason_to_skip(each, Portal())] == ["rdf"]


@pytest.mark.parametrize("path", ["", "/", "/dataset/?q=pozos", "/api/3/action/package_search"])
def test_ckan_is_paged_by_what_the_site_returns(site, listed, path):
    site.max_rows = 2
    for number in range(5):
        site.publish(f"r{number}")
    kind, found = listed(path)
    assert (kind, [each.listed_id for each in found]) == ("ckan", ["r0", "r1", "r2", "r3", "r4"])
    assert all("sort=id+asc" in exchange.path for exchange in site.log)


def test_a_dataset_deleted_during_the_crawl_hides_no_other(site, listed):
    site.max_rows = 20
    for number in range(50):
        site.publish(f"r{number:02}")

    def search_then_delete(request):
        site.search(request)
        site.resources.pop("r00", None)

    site.serve(ckan.SEARCH_PATH, search_then_delete)
    assert len(listed()[1]) == 50


def test_a_site_that_ignores_paging_is_an_error(site, listed):
    page = {"result": {"count": 9, "results": [{"id": "a", "resources": [{"id": "r"}]}]}}
    site.serve(ckan.SEARCH_PATH, json.dumps(page).encode())
    with pytest.raises(PortalCatalogError, match="repeats an earlier page, after 1 of 9"):
        listed()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"success": false, "error": {"message": "Solr is down"}}', "Solr is down"),
        (b"<!DOCTYPE html><html>Maintenance</html>", "a web page, not JSON"),
        (b'{"result": {"count": 1, "resu', "broken JSON"),
        (b'{"hello": 1}', "not a CKAN search result"),
    ],
)
def test_a_reply_that_is_no_catalog_says_what_it_is(site, listed, body, cause):
    site.serve(ckan.SEARCH_PATH, body)
    site.url = site.url.replace("//", "//ana:secret@")
    with pytest.raises(PortalCatalogError, match=cause) as caught:
        listed()
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize(
    ("kind", "path", "catalog"),
    [("dcat", dcat.DATA_JSON_PATH, {"dataset": [DATASET]}), ("dkan", dcat.DKAN_PATH, [DATASET])],
)
def test_other_catalogues_are_found_from_the_site(site, listed, kind, path, catalog, encoding):
    del site.routes[ckan.SEARCH_PATH]
    site.serve(path, json.dumps(catalog, ensure_ascii=False).encode(encoding))
    found_kind, (wells, report) = listed()
    assert (found_kind, wells.dataset.title) == (kind, "Producción de petróleo")
    assert (wells.url, wells.format) == (f"{site.url}/files/pozos.csv", "csv")
    assert (report.url, report.format) == (f"{site.url}/informe.pdf", "pdf")
    assert listed(path) == (kind, [wells, report])


def test_odd_entries_cost_no_other_resource(site, listed):
    files = [{"identifier": "1", "downloadURL": link} for link in ("/a", "/b", "/a", "http://[")]
    datasets = [
        None,
        {"identifier": 7, "title": {"es": "Uno\0"}, "distribution": [*files, "x"]},
        {"identifier": "a::b", "publisher": "X", "distribution": {"accessURL": None}},
    ]
    _, found = listed(site.serve("/catalog", json.dumps(datasets).encode()).removeprefix(site.url))
    assert [each.url.removeprefix(site.url) for each in found] == ["/a", "/b", "http://[", ""]
    assert len({each.listed_id for each in found if "::" not in each.listed_id}) == 4
    assert found[0].dataset.title == "Uno"


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"search": "PETROLEO pozos"}, True),
        ({"search": "hidrocarburos"}, True),
        ({"search": "petróleo gas"}, False),
        ({"organizations": ("salud", "secretaria de energia")}, True),
        ({"organizations": ("salud",)}, False),
        ({"datasets": ("d1",), "formats": (".CSV",)}, True),
        ({"datasets": ("d",)}, False),
        ({"formats": ("xlsx",)}, False),
    ],
)
def test_filters(filters, wanted):
    assert is_wanted(next(dcat.resources_of(DATASET)), Portal(**filters)) is wanted


@pytest.mark.parametrize(
    ("stated", "format"),
    [
        ("text/csv; charset=utf-8", "csv"),
        ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"),
        ("PDF, CSV", "csv"),
        ("OGC:WMS", "wms"),
        ("ESRI Shapefile", "shp"),
        ("Otro", "otro"),
    ],
)
def test_stated_formats(stated, format):
    assert stated_format(stated) == format


def test_a_portal_is_named_by_id_or_url():
    declared = {"city": Portal(url="https://city.example/data.json", limit=3)}
    assert find_portal("energia", {}) == ("energia", Portal())
    assert find_portal(KNOWN_PORTALS["caba"] + "/", {})[0] == "caba"
    assert find_portal("https://www.town.example/", {})[0] == "town_example"
    assert find_portal("https://city.example/data.json", declared) == ("city", declared["city"])
    assert find_portal("caba", {}, "mine") == ("mine", Portal(url=KNOWN_PORTALS["caba"]))
    taken = {"town_example": Portal(url="https://town.example/a")}
    assert find_portal("https://town.example/b", taken)[0] == "town_example_b"
    with pytest.raises(RawLayerError, match="Did you mean energia"):
        find_portal("energía", {})


def test_an_identity_passes_only_to_a_sole_heir():
    old = Listed("old", "/a.csv", "Pozos", "2026", "csv")
    renumbered, moved = old._replace(listed_id="new"), old._replace(listed_id="new", url="/b.csv")
    known = {"old": old}
    assert source_ids([renumbered], known, complete=False) == ["old"]
    assert source_ids([moved], known, complete=True) == ["old"]
    assert source_ids([moved], known, complete=False) == [None]
    assert source_ids([moved], {"old": renumbered}, complete=False) == ["old"]
    assert source_ids([old, renumbered], known, complete=True) == ["old", "new"]
    twin = moved._replace(listed_id="twin", url="/c.csv")
    assert source_ids([moved, twin], known, complete=True) == ["new", "twin"]
