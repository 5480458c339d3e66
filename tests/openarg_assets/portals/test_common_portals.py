"""Harvests of what Socrata, ArcGIS Hub, DCAT-US 3 and ailing CKAN sites really serve."""

import gzip
import json
import ssl
import subprocess
from itertools import count
from urllib.parse import parse_qs, urlsplit

import pytest

from openarg_assets.portals import ckan
from openarg_assets.portals.listing import PortalCatalogError
from tests.archives import zipped
from tests.openarg_assets.ckan_portal import CSV, CkanPortal
from tests.openarg_assets.portals.data_json import (
    dataset,
    named_file,
    names_by_identity,
    serve_data_json,
)
from tests.web_server import CarelessFile


def statuses(db):
    rows = db.execute("SELECT listed_url, status FROM cached_datasets")
    return {url.split("/", 3)[3]: status for url, status in rows}


def test_dcat_us_3_identifiers_are_read_from_their_notation(site, db, harvest):
    def identifier(notation):
        return {"@type": "Identifier", "schemaAgency": "City", "notation": notation}

    parks, wells = (
        dataset(name, identifier(name), named_file(site, name, identifier=identifier("csv")))
        for name in ("parks", "wells")
    )
    for order in (parks, wells), (wells, parks):
        serve_data_json(site, *order)
        harvest()
        assert names_by_identity(db) == {"city::parks/csv": "parks", "city::wells/csv": "wells"}


@pytest.mark.parametrize("limit", [None, 1])
def test_files_that_share_an_id_keep_their_own_tables_in_any_order(site, db, harvest, limit):
    first_seen = {}
    for names in ["a"], ["b", "a"], ["a", "b"], ["b"], ["c", "b", "a"], ["a"], ["c"]:
        serve_data_json(site, *(dataset(n, "d", named_file(site, n, identifier=1)) for n in names))
        assert "failed" not in harvest(limit=limit)
        first_seen = names_by_identity(db) | first_seen
        assert names_by_identity(db) == first_seen
    assert sorted(first_seen.values()) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("status", "body"),
    [(503, b""), (429, b""), (200, b'{"success": false, "error": {"message": "Solr"}}')],
)
def test_an_outage_in_the_first_harvest_settles_nothing(site, db, harvest, status, body):
    site.publish("a")
    site.publish("b")
    serve_data_json(site, dataset("a", "a", named_file(site, "a")))
    site.serve(ckan.SEARCH_PATH, lambda request: request.reply(status, body))
    with pytest.raises(PortalCatalogError, match="Try again later"):
        harvest()
    site.serve(ckan.SEARCH_PATH, site.search)
    assert harvest() == ["landed", "landed"]
    crawls = db.execute("SELECT kind, complete, problem > '' FROM crawls ORDER BY crawl_id")
    assert crawls.fetchall() == [(None, False, True), ("ckan", True, None)]


@pytest.mark.parametrize(("total", "is_paged"), [(250, True), (200, True), (100, False)])
def test_a_data_json_in_pages_is_read_to_its_end(site, listed, total, is_paged):
    datasets = [dataset(str(n), n, {"downloadURL": f"/{n}.csv"}) for n in range(total)]

    def page(request):
        number = int(parse_qs(urlsplit(request.path).query).get("page", [1])[0]) if is_paged else 1
        request.reply(200, json.dumps(datasets[(number - 1) * 100 :][:100]).encode())

    del site.routes[ckan.SEARCH_PATH]
    site.serve("/data.json", page)
    assert len(listed()) == total


def test_arcgis_hub_lands_one_table_for_each_layer(site, db, harvest):
    exports = {"csv": "CSV", "shapefile": "ZIP", "geojson": "GeoJSON", "kml": "KML"}
    exports |= {"filegdb": "ZIP", "featureCollection": "TXT", "excel": "XLSX", "geoPackage": "GPKG"}
    item, asked = "api/download/v1/items/5d9335", count()
    distributions = [
        {"format": "Web Page", "mediaType": "text/html", "accessURL": "/datasets/city::parks"},
        {"format": "ArcGIS GeoServices REST API", "accessURL": "/rest/services/FeatureServer/0"},
        {"format": "Esri REST", "mediaType": "application/json", "accessURL": "/MapServer/0"},
        {"format": "API", "accessURL": "/query.json"},
        *(
            {"format": label, "accessURL": f"/{item}/{export}?layers={layer}"}
            for export, label in exports.items()
            for layer in (0, 1)
        ),
    ]
    serve_data_json(site, dataset("Parks", "parks", *distributions))
    site.serve(f"/{item}/csv", lambda r: r.reply(202, b"{}") if next(asked) < 6 else r.file(CSV))
    assert harvest() == ["landed", "landed"]
    found = {url: status for url, status in statuses(db).items() if status != "skipped"}
    assert found == {f"{item}/csv?layers=0": "ready", f"{item}/csv?layers=1": "ready"}


def test_socrata_lands_its_csv_and_goes_on_with_what_has_landed(site, db, harvest):
    view, kinds = "api/views/ab12-cd34/rows", {"json": "application/json", "csv": "text/csv"}
    kinds |= {"xml": "application/xml", "rdf": "application/rdf+xml"}
    links = [{"downloadURL": f"/{view}.{kind}", "mediaType": kinds[kind]} for kind in kinds]
    links += [
        {"downloadURL": "/api/geospatial/ab12-cd34?method=export&format=KML", "format": "KML"}
    ]
    serve_data_json(site, dataset("Wells", "wells", *links, named_file(site, "dictionary")))
    site.serve(f"/{view}.csv", CSV)
    site.serve(f"/{view}.json", b'[{"a": 1}]')
    assert harvest() == ["landed", "landed"]
    [(reason,)] = db.execute("SELECT error_message FROM cached_datasets WHERE format = 'json'")
    assert reason == "the same table is also listed as csv"
    assert harvest(formats=("json",)) == ["landed"]
    assert harvest() == ["unchanged"] * 3


@pytest.mark.parametrize(
    ("path", "titles"),
    [
        *[(page, ["Parks", "Wells"]) for page in ("/browse?q=x", "/search?t=1", "/explore/")],
        ("/datasets/city::parks/explore?location=1", ["Parks"]),
        ("/explore/dataset/city::parks/table/", ["Parks"]),
        ("/Water/Wells/ab12-cd34/about_data", ["Wells"]),
        ("/d/ab12-cd34", ["Wells"]),
    ],
)
def test_a_pasted_page_finds_its_sites_catalog(site, listed, path, titles):
    parks = dataset("Parks", "1", {}, landingPage=f"{site.url}/datasets/city::parks")
    serve_data_json(site, parks, dataset("Wells", f"{site.url}/api/views/ab12-cd34", {}))
    assert listed(path) == titles


def test_a_portal_whose_root_looks_like_a_page_is_still_found(site, listed):
    site.publish("a")
    site.serve("/maps" + ckan.SEARCH_PATH, site.routes.pop(ckan.SEARCH_PATH))
    assert listed("/maps") == ["Dataset a"]


def test_a_link_to_a_ckan_dataset_or_organization_harvests_only_that(site, db, cli, listed, home):
    packages = [
        {"id": name, "name": name, "title": name, "resources": [{"id": name, "url": url}]}
        | {"organization": {"name": body}, "groups": [{"name": f"topic-{name}"}]}
        for name, body in {"a": "health", "b": "health", "c": "energy"}.items()
        if (url := site.serve(f"/{name}.csv", CSV))
    ]
    site.serve(ckan.SEARCH_PATH, json.dumps({"result": {"count": 3, "results": packages}}).encode())
    assert listed("/dataset/b/resource/b") == listed("/group/topic-b") == ["b"]
    assert "fq=name%3A%22b%22" in site.log[0].path
    outcome = cli("raw", "harvest", f"{site.url}/organization/health", "--id", "city")
    assert "2 landed" in outcome.stdout and "Only organization health" in outcome.stderr
    assert "2 unchanged" in cli("raw", "harvest", "city").stdout
    assert db.execute("SELECT bool_and(filtered) FROM crawls").fetchone()[0]
    refused = cli("raw", "harvest", f"{site.url}/dataset/nothing", exit_code=1)
    assert "lists no file of dataset nothing" in refused.stderr
    assert list(home.reopened().settings.portals) == ["city"]


def test_a_limit_that_cut_nothing_leaves_a_crawl_that_counts(site, db, harvest):
    site.publish("a")
    site.publish("b")
    for limit in (1, 2, 3):
        harvest(limit=limit)
    crawls = db.execute("SELECT complete AND NOT filtered FROM crawls ORDER BY crawl_id")
    assert [counts for (counts,) in crawls] == [False, True, True]


def test_a_reply_that_breaks_off_unseen_never_lands(site, db, harvest):
    content = b"name,amount\nwells,1015762\n"
    site.publish("a", CarelessFile(content, [len(content) - 5], ranges=False, states_length=False))
    assert [harvest(), harvest()] == [["landed"], ["unchanged"]]
    [(view,)] = db.execute("SELECT view_name FROM catalog_resources")
    assert db.execute(f"SELECT amount FROM live.{view}").fetchall() == [(1015762,)]


@pytest.mark.parametrize(
    "packed",
    [
        lambda content, time: gzip.compress(content, mtime=time),
        lambda content, time: zipped({"a.csv": content, f"__MACOSX/{time}": ""}),
    ],
    ids=["gzip", "zip"],
)
def test_the_same_csv_packed_again_is_unchanged(site, harvest, packed):
    outcomes = []
    for time, content in enumerate([CSV, CSV, CSV + b"Este,7\n", CSV]):
        site.publish("a", packed(content, time))
        outcomes += harvest()
    assert outcomes == ["landed", "unchanged", "landed", "landed"]


def test_raw_land_knows_the_same_csv_packed_again(site, cli, postgres_url):
    def land(content, time, *options):
        url = site.serve("/a.gz", gzip.compress(content, mtime=time))
        landing = cli("raw", "land", url, "--portal", "city", "--id", "a", "--json", *options)
        return landing.json["status"]

    outcomes = [land(content, time) for time, content in enumerate([CSV, CSV, CSV + b"E,7\n", CSV])]
    assert outcomes == ["landed", "unchanged", "landed", "landed"]
    assert land(CSV, 5, "--keep-all-rows") == "landed"


def test_metadata_is_skipped_unless_it_takes_the_place_of_a_table(site, db, harvest):
    metadata = b'<?xml version="1.0"?><metadata><idinfo><title>Wells</title></idinfo></metadata>'
    site.publish("about", metadata)
    site.publish("wells", CSV)
    assert harvest() == ["landed", "skipped"]
    site.publish("wells", metadata)
    site.bodies_sent()
    assert harvest() == ["failed", "skipped"]
    assert site.bodies_sent() == ["wells"]
    [(reason,)] = db.execute("SELECT error_message FROM cached_datasets WHERE status = 'skipped'")
    assert "is XML of <metadata>" in reason
    site.publish("about", CSV)
    assert harvest() == ["failed", "landed"]


def test_a_portals_encoding_garbles_none_of_its_files(site, db, harvest):
    text = "name,n\nCórdoba,1\n"
    site.publish("utf8", text.encode())
    site.publish("latin", text.encode("cp1252"))
    site.publish("stray", text.encode() + b"Pe\xf1a,2\n")
    site.publish("big5", "name,n\n臺北市中正區,1\n".encode("big5"))
    assert harvest(encoding="cp1252") == ["failed", "failed", "landed", "landed"]
    assert names_by_identity(db) == {"city::utf8": "Córdoba", "city::latin": "Córdoba"}


def test_signed_links_are_fetched_but_never_stored_or_printed(site, db, cli, postgres_url):
    signatures = count()
    valid = []

    def catalog(request):
        valid[:] = [f"Expires={(number := next(signatures))}&sig=s3cret{number}"]
        links = [f"{site.url}/{name}.csv?{valid[0]}" for name in ("a", "gone")]
        links += [site.url.replace("//", "//me:s3cret@") + "/private.csv"]
        datasets = [dataset("Wells", "d", *({"downloadURL": link} for link in links))]
        request.reply(200 if "token=s3cret" in request.path else 403, json.dumps(datasets).encode())

    site.serve("/data.json", catalog)
    site.serve("/a.csv", lambda r: r.file(CSV) if r.path.endswith(valid[0]) else r.reply(403))
    site.serve(
        "/private.csv", lambda r: r.file(CSV) if r.headers["Authorization"] else r.reply(401)
    )
    first = cli("raw", "harvest", f"{site.url}/data.json?token=s3cret", "--id", "city")
    second = cli("raw", "harvest", "city", "--json")
    assert "1 failed, 2 landed" in first.stdout and second.json["unchanged"] == 2
    assert "s3cret" not in repr([first, second, cli("raw", "portals"), cli("raw", "versions")])
    tables = db.execute("SELECT schemaname, relname FROM pg_stat_user_tables")
    for schema, table in tables.fetchall():
        assert "s3cret" not in repr(
            db.execute(f"SELECT t::text FROM {schema}.{table} t").fetchall()
        )


@pytest.fixture
def broken_chain(tmp_path):
    """A server whose certificate comes without the intermediate one that signed it."""

    def certificate(name, *options):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        files = ("-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}")
        subprocess.run(
            [*command.split(), *files, *options], cwd=tmp_path, check=True, capture_output=True
        )

    signs = ("-addext", "keyUsage=critical,keyCertSign")
    certificate("root", *signs)
    certificate("middle", *signs, "-CA", "root.pem", "-CAkey", "root.key")
    names = ("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")
    certificate("site", *names, "-CA", "middle.pem", "-CAkey", "middle.key")
    certificate("other", *signs)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "site.pem", tmp_path / "site.key")
    with CkanPortal(tls=tls) as site:
        yield site


def test_a_portal_can_name_extra_authorities(broken_chain, db, cli, tmp_path):
    broken_chain.publish("a")
    command, option = ("raw", "harvest", broken_chain.url, "--id=city"), "--certificate-authorities"
    assert "`certificate_authorities` in [portals.city]" in cli(*command, exit_code=1).stderr
    assert "not trusted" in cli(*command, option, tmp_path / "other.pem", exit_code=1).stderr
    assert "no certificates" in cli(*command, option, tmp_path / "site.key", exit_code=1).stderr
    middle = tmp_path / "middle.crt"
    middle.write_bytes(ssl.PEM_cert_to_DER_cert((tmp_path / "middle.pem").read_text()))
    assert "1 landed" in cli(*command, option, middle).stdout
    middle.unlink()
    assert "1 unchanged" in cli("raw", "harvest", "city").stdout
    misnamed = broken_chain.url.replace("127.0.0.1", "localhost")
    assert "mismatch" in cli("raw", "harvest", misnamed, "--id=city", exit_code=1).stderr
    assert "not trusted" in cli("raw", "harvest", broken_chain.url, "--id=b", exit_code=1).stderr
