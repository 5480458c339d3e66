"""`hospital add` and `hospital discover`."""

import pytest

from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.sources.discovery import Location, index_url, parse_index, suggest
from hospital_lakehouse.sources.links import links_of
from tests.hospital_lakehouse.sources.examples import JANUARY, dollars, poll
from tests.web_server import WebServer, redirect_to

LISTED = {
    "pena": Publisher(name="Peña, East", url="https://a.example/p?x=1,2", max_rejected=0.005),
    "007": Publisher(url="https://b.example/f.csv", encoding="cp1252"),
}
CLEAN = (
    "id,url,name,encoding,max_rejected\n"
    'pena,"https://a.example/p?x=1,2","Peña, East",,0.005\n'
    "007,https://b.example/f.csv,,cp1252,\n"
)
FROM_A_SPREADSHEET = (
    "Our hospitals;;\r\n;;\r\n"
    "Hospital Name;Notes;Publisher ID;MRF URL;Max rejected;Encoding\r\n"
    "Peña, East;call them; pena ;https://a.example/p?x=1,2;0,5 %\r\n;;;;;\r\n"
    ";;007;https://b.example/f.csv;;cp1252;;\r\n;;Total: 2\r\n"
)
INDEX = """*** Prices: paste the source-page-url into your browser ***
Location-Name:St. María's Hospital
source-page-url: {site}/prices
MRF-URL:{site}/maria

location-name: Maria Annex contact-name: A mrf-url: {site}/maria contact-email: a@b.example
location-name: Oak
mrf-url:
   /oak file.csv
location-name: No File
mrf-url:
location-name: Local
mrf-url: file:///prices.csv
"""


def recorded(home):
    return home.reopened().settings.hospitals


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("text", [CLEAN, FROM_A_SPREADSHEET], ids=["clean", "spreadsheet"])
def test_a_list_is_imported_however_it_was_saved(cli, home, tmp_path, text, encoding):
    (path := tmp_path / "list.csv").write_bytes(text.encode(encoding))
    warnings = cli("hospital", "add", path).stderr
    assert ("line 7: the row has no URL" in warnings) == (text is FROM_A_SPREADSHEET)
    assert recorded(home) == LISTED
    assert {row["status"] for row in cli("hospital", "add", path, "--json").json} == {"unchanged"}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("../x,https://c.example/", "line 4: '../x' cannot be a publisher's id"),
        (",https://c.example/", "line 4: the row's id column is empty"),
        ("x,,https://c.example/", "line 4: the row's url column is empty"),
        ("x,c.example/f", "line 4: the url is not a well-formed"),
        ("x,https://u:p@c.example/", "line 4: the url holds a user name or password"),
        ("007,https://c.example/", "line 4: 007 is listed twice"),
        ("x,https://c.example/,,klingon", "line 4: 'klingon' is not a known encoding"),
        ("x,https://c.example/,,,5", "line 4: max_rejected is a share from 0 to 1"),
        ("x,https://c.example/,a,,,b", "line 4: the row has more cells"),
        ('x,https://c.example/,"Open\ny,https://d.example/', "line 5: a quotation mark"),
    ],
)
def test_a_wrong_row_is_named_and_nothing_is_added(cli, home, tmp_path, row, message):
    (path := tmp_path / "list.csv").write_text(CLEAN + row, "utf-8")
    assert message in cli("hospital", "add", path, exit_code=1).stderr
    assert recorded(home) == {}


def test_adding_again_changes_only_what_is_given(cli, home):
    home.save_entries(
        "hospitals", {"elm": {"url": "https://a.example/1", "site": "https://a.example"}}
    )
    cli("hospital", "add", "elm", "--max-rejected", 0)
    assert recorded(home)["elm"].site == "https://a.example"
    cli("hospital", "add", "elm", "https://b.example/2")
    assert recorded(home) == {"elm": Publisher(url="https://b.example/2", max_rejected=0)}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
def test_discovery_offers_each_location_and_adds_one_for_each_file(cli, home, server, encoding):
    server.serve("/cms-hpt.txt", INDEX.format(site=server.url).encode(encoding))
    offered = cli("hospital", "discover", f"{server.url}/patients/billing", "--json").json
    assert [(offer["publisher_id"], offer["note"]) for offer in offered] == [
        ("st-marias-hospital", ""),
        ("maria-annex", "same file as st-marias-hospital"),
        ("oak", ""),
        ("no-file", "it has no mrf-url"),
        ("local", "the url is not a well-formed http:// or https:// address"),
    ]
    assert recorded(home) == {}
    cli("hospital", "discover", server.url, "--add")
    assert {key: each.url for key, each in recorded(home).items()} == {
        "st-marias-hospital": f"{server.url}/maria",
        "oak": f"{server.url}/oak file.csv",
    }
    assert [exchange.path for exchange in server.log] == ["/cms-hpt.txt"] * 2


def test_discovering_again_follows_a_moved_file_and_takes_no_other_id(cli, home, server):
    cli("hospital", "add", "oak", "https://other.example/oak")
    server.serve("/cms-hpt.txt", INDEX.format(site=server.url).encode())
    cli("hospital", "discover", server.url, "--only", "oak-2", "--only", "maria-annex")
    server.serve("/cms-hpt.txt", INDEX.format(site=server.url).replace("oak file", "2027").encode())
    cli("hospital", "discover", server.url, "--only", "oak-2")
    assert {key: each.url for key, each in recorded(home).items()} == {
        "oak": "https://other.example/oak",
        "oak-2": f"{server.url}/2027.csv",
        "maria-annex": f"{server.url}/maria",
    }
    refused = cli("hospital", "discover", server.url, "--only", "local", exit_code=1)
    assert "offers no file for local" in refused.stderr


@pytest.mark.parametrize(
    ("body", "message"),
    [(b"<html>Not found</html>", "is a web page"), (b"Hello", "has no location-name")],
)
def test_a_site_without_an_index_is_named(cli, server, body, message):
    server.serve("/cms-hpt.txt", body)
    assert message in cli("hospital", "discover", server.url, exit_code=1).stderr


def test_a_bare_host_stands_for_its_index():
    assert index_url(" example.org ") == "https://example.org/cms-hpt.txt"


def test_locations_of_one_name_keep_their_own_ids():
    locations = [Location("Elm", "https://a.example/1"), Location("Elm", "https://a.example/2")]
    site = "https://a.example/cms-hpt.txt"
    before = {
        key: Publisher(name="Elm", url=location.url, site=site)
        for key, location in zip(["elm", "elm-2"], locations, strict=True)
    }
    for known in ({}, before):
        assert [offer.publisher_id for offer in suggest(locations, site, known)] == list(before)


def test_discovered_links_reach_no_private_address_but_the_sites_own(cli, home, server):
    with WebServer() as neighbor:
        inside = neighbor.serve("/inside", JANUARY)
        urls = [server.serve("/own", JANUARY), inside, server.serve("/hop", redirect_to(inside))]
        index = "".join(f"location-name: h{n}\nmrf-url: {url}\n" for n, url in enumerate(urls))
        server.serve("/cms-hpt.txt", index.encode())
        cli("hospital", "discover", server.url, "--add")
        statuses = poll(home.path, *links_of(recorded(home)))
        refused = cli("hospital", "ingest", inside, "--publisher", "h1", exit_code=1)
    assert sorted(statuses) == ["download_failed", "download_failed", "loaded"]
    assert "private address" in refused.stderr
    assert (neighbor.connections, dollars(home.path)) == (0, [100])


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        (
            "harris-health",
            ["harris-health-ben-taub-hospital", "harris-health-lyndon-b-johnson-hospital"],
        ),
        (
            "memorial-hermann",
            ["childrens-memorial-hermann-hospital", "memorial-hermann-cypress-hospital"],
        ),
    ],
)
def test_real_indexes(corpus, name, ids):
    text = (corpus / f"hospital/{name}.cms-hpt.txt").read_text("utf-8")
    offered = suggest(parse_index(text, "https://a.example/"), "https://a.example/", {})
    assert [(offer.publisher_id, offer.note) for offer in offered] == [(key, "") for key in ids]
    assert all(f"mrf-url: {offer.url}\n" in text for offer in offered)
