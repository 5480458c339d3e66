"""Catalogs that nest their datasets, and links that change or differ only in a secret."""

import json

import pytest

from openarg_assets.harvest.identities import Listed, source_ids
from openarg_assets.portals import ckan
from openarg_assets.portals.listing import PortalCatalogError, digest
from tests.openarg_assets.ckan_portal import CSV
from tests.openarg_assets.portals.data_json import (
    dataset,
    named_file,
    names_by_identity,
    serve_data_json,
)

ITEM = "5d93352406744d658d9c1f43f12b560c"


@pytest.mark.parametrize("title", ["", "Hospitals : 2026-0{}-01"])
def test_a_new_release_under_a_new_link_keeps_its_identity_under_a_limit(site, db, harvest, title):
    for release in 1, 2, 3:
        file = named_file(site, f"release{release}", title=title.format(release))
        others = (dataset(name, name, named_file(site, name)) for name in "ab")
        serve_data_json(site, dataset("Hospitals", "xubh-q36u", file), *others)
        assert harvest(limit=1) == ["landed"]
        assert list(names_by_identity(db).values()) == [f"release{release}"]


def test_a_namesake_on_a_later_page_keeps_its_own_identity(site, db, harvest):
    site.publish("b", b"name\nb\n", name="Budget")
    harvest()
    packages = [
        {"id": name, "title": "Dataset b", "resources": [site.resources["b"] | fields]}
        for name, fields in {
            "a": {"id": "a", "url": named_file(site, "a")["downloadURL"]},
            "b": {},
        }.items()
    ]
    site.serve(ckan.SEARCH_PATH, json.dumps({"result": {"count": 2, "results": packages}}).encode())
    harvest(limit=1)
    assert names_by_identity(db) == {"city::a": "a", "city::b": "b"}


def test_this_years_file_does_not_replace_one_that_was_withdrawn():
    def year(number):
        return Listed(f"d/{number}", f"http://x/{number}", "Pay", f"Pay : {number}-12-31", "csv")

    known = {"first": year(2019), "second": year(2020)}
    assert source_ids([year(2020), year(2021)], known, complete=True) == ["second", "d/2021"]


def test_links_that_differ_only_in_a_key_keep_the_ids_of_their_whole_links(site, db, harvest):
    url = site.serve("/f.csv", lambda asked: asked.file(f"name\n{asked.path[-1]}\n".encode()))
    links = {name: f"{url}?key={name}" for name in "ab"}
    serve_data_json(site, dataset("Pay", "d", *({"downloadURL": link} for link in links.values())))
    harvest()
    before = names_by_identity(db)
    for identity, name in before.items():  # The ids that release 0.1.0 stored.
        stored = f"d/{digest(links[name].partition('://')[2])}", identity
        db.execute("UPDATE cached_datasets SET listed_id = %s WHERE resource_identity = %s", stored)
    assert harvest() == ["unchanged", "unchanged"]
    assert names_by_identity(db) == before


def test_a_key_in_a_path_is_sent_but_not_stored(site, db, harvest):
    keys = ["9f86d081884c7d659a2feaa0c55ad015", "60303ae22b998861bce3b28f33eec1be"]
    files = ({"downloadURL": site.serve(f"/{key}/f.csv", CSV)} for key in keys)
    serve_data_json(site, dataset("Pay", "d", *files))
    assert [harvest(), harvest()] == [["landed"] * 2, ["unchanged"] * 2]
    stored = repr(db.execute("SELECT t::text FROM cached_datasets t").fetchall())
    assert "REDACTED" in stored and not any(key in stored for key in keys)


def test_nested_and_linked_datasets_are_listed(site, listed):
    def titled(name):
        return dataset(name, name, {"downloadURL": f"/{name}.csv"}) | {"@id": f"{site.url}/{name}"}

    series = {"title": "Years", "seriesMember": [titled("b"), f"{site.url}/a"], "last": titled("b")}
    catalog = {
        "dataset": [titled("a") | {"hasPart": [titled("part"), f"{site.url}/guide.pdf"]}],
        "datasetSeries": [series],
        "catalog": [{"dataset": [titled("c")], "hasPart": [f"{site.url}/more.json"]}],
    }
    del site.routes[ckan.SEARCH_PATH]
    site.serve("/data.json", json.dumps(catalog).encode())
    site.serve("/more.json", json.dumps({"dataset": [titled("d")]}).encode())
    assert listed() == ["a", "part", "b", "c", "d"]


def test_a_crawl_is_not_complete_if_a_linked_part_is_missing(site, db, harvest):
    catalog = {"dataset": [dataset("a", "a", named_file(site, "a"))], "catalog": [f"{site.url}/x"]}
    del site.routes[ckan.SEARCH_PATH]
    site.serve("/data.json", json.dumps(catalog).encode())
    assert harvest() == ["landed"]
    [(complete, problem)] = db.execute("SELECT complete, problem FROM crawls")
    assert not complete and "404" in problem


@pytest.mark.parametrize(
    ("path", "titles"),
    [
        ("/maps/city::green/about", ["Green", "Parks", "Trees"]),
        (f"/maps/{ITEM}", ["Green", "Parks", "Trees"]),
        ("/maps/city::trees/explore", ["Trees"]),
        (f"/datasets/{ITEM}_1/explore", ["Trees"]),
        (f"/datasets/{ITEM}_0", ["Parks"]),
        ("/providers/hospitals/enrollments", ["Enrollments"]),
        ("/providers/hospitals/enrollments/data?query=1", ["Enrollments"]),
        ("/providers/", ["Enrollments", "Owners"]),
        ("/providers/hospital", None),
    ],
)
def test_a_pasted_page_harvests_only_its_datasets(site, listed, path, titles):
    item = f"https://arcgis.example/home/item.html?id={ITEM}"
    pages = {
        "Green": (item, "/maps/city::green"),
        "Parks": (f"{item}&sublayer=0", "/datasets/city::parks"),
        "Trees": (f"{item}&sublayer=1", "/datasets/city::trees"),
        "Enrollments": ("e", "/providers/hospitals/enrollments"),
        "Owners": ("o", "/providers/hospitals/enrollments-owners"),
    }
    datasets = (
        dataset(k, key, {}, landingPage=site.url + page) for k, (key, page) in pages.items()
    )
    serve_data_json(site, *datasets)
    if titles:
        assert listed(path) == titles
    else:
        with pytest.raises(PortalCatalogError, match=f"harvest {site.url} with"):
            listed(path)


def test_an_opendatasoft_table_lands_once(site, harvest):
    exports = "/api/v2/catalog/datasets/wells/exports"
    links = {"csv": f"{exports}/csv?use_labels=true", "json": f"{exports}/json"}
    files = ({"format": kind, "downloadURL": link} for kind, link in links.items())
    serve_data_json(site, dataset("Wells", "wells", *files))
    site.serve(f"{exports}/csv", CSV)
    assert harvest() == ["landed"]
