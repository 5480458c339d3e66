import pytest

from hospital_lakehouse.market.directory.nearby import Area, near
from hospital_lakehouse.market.services.common import common_services
from tests.hospital_lakehouse.market.directory.lists import FILES, write_directory
from tests.hospital_lakehouse.market.examples import priced
from tests.hospital_lakehouse.price_files import as_json, hospital


def price_file(dollars, name, address, npi):
    header = {"location_name": [name], "hospital_address": [address], "type_2_npi": [npi]}
    services = [each for each in common_services() if each.in_basket and each.line != "other"]
    items = (
        priced(each.code, dollars, kind=each.code_type, setting=each.setting) for each in services
    )
    return hospital(*items, hospital_name=name, **header)


LINDEN = price_file(500, "Linden", "1 Linden Way, Columbus, OH 43210", "1000000001")
MARY = price_file(700, "St. Mary's", "200 N 4th St, Columbus, OH 43215", "1000000002")
LAKE = price_file(900, "Lake", "9 Lake Ave, Cleveland, OH 44195", "1000000004")


@pytest.fixture
def find(cli, tmp_path):
    cli("hospital", "directory", "add", write_directory(tmp_path / "files"))

    def run(*options, field="status"):
        return {row["ccn"]: row[field] for row in cli("hospital", "find", *options, "--json").json}

    return run


def test_hospitals_are_found_by_nearest_campus_words_and_state(find):
    miles = find("--near", "43210", "--miles", 30, field="miles")
    assert list(miles) == ["360001", "362001", "360002", "361301"]
    assert miles["360001"] == 0 and 20 < miles["361301"] < 26
    assert find("--near", "44903", "--miles", 5, field="miles") == {"360004": 0}
    assert list(find("saint", "marys")) == list(find("st. mary", "columbus")) == ["360002"]
    assert list(find("linden", "--state", "ct")) == list(find("70001")) == ["070001"]


def test_initials_are_found_however_they_are_spaced(cli, find, tmp_path):
    (general := tmp_path / "general.csv").write_text(
        FILES["general.csv"].replace("LAKE H", "M D H")
    )
    cli("hospital", "directory", "add", general)
    assert list(find("md")) == list(find("M.D.", "hospital")) == ["360004"]


def test_an_answer_names_only_the_nearest_of_many_hospitals_that_are_not_loaded(
    home, cli, tmp_path
):
    rows = "".join(f"3601{n},H{n},,,OH,43210,Acute Care Hospitals,,\n" for n in range(10, 40))
    (general := tmp_path / "general.csv").write_text(FILES["general.csv"] + rows)
    cli("hospital", "directory", "add", general)
    with home.lake() as lake:
        note = near(lake, Area("43210", 10), {}).note
    assert note.startswith("32 hospitals") and note.count(";") == 31


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--near", "00000"], "not a known five-digit ZIP code"),
        (["--near", "Columbus"], "not a known five-digit ZIP code"),
        (["--miles", "5"], "--miles needs --near"),
        (["--add"], "say which hospitals"),
        (["--state", "Ohio"], "two letters"),
    ],
)
def test_a_search_in_doubt_is_refused(cli, find, options, cause):
    assert cause in cli("hospital", "find", *options, exit_code=1).stderr


def test_nearby_publishers_are_known_from_their_files_without_a_directory(home, cli, load):
    load(LINDEN, "linden")
    load(LAKE, "lake")
    with home.lake() as lake:
        found = near(lake, Area("43215"), {})
    assert (list(found.miles), found.note) == (["linden"], "")
    assert "no directory" in cli("hospital", "find", "linden", exit_code=1).stderr


def test_a_later_list_of_sites_corrects_an_earlier_one(cli, find, tmp_path):
    (tmp_path / "all.csv").write_text("ccn,site\n360001,a.example\n360002,b.example\n1,c.example\n")
    (tmp_path / "fixes.csv").write_text("CCN;Website\n360002;http://new.example/\n")
    assert "not used: 1." in cli("hospital", "directory", "add", tmp_path / "all.csv").stderr
    cli("hospital", "directory", "add", tmp_path / "fixes.csv")
    sites = find("columbus", field="site")
    assert (sites["360001"], sites["360002"]) == ("https://a.example", "http://new.example/")


def test_a_physicians_file_does_not_keep_a_hospitals_own_from_being_added(
    cli, find, load, server, tmp_path
):
    addresses = LINDEN["hospital_address"] + MARY["hospital_address"]
    load(hospital(hospital_address=addresses), "physicians")
    site = server.serve("/cms-hpt.txt", b"location-name: Linden\nmrf-url: /linden.json\n")
    (tmp_path / "sites.csv").write_text(f"ccn,site\n360001,{site}\n")
    cli("hospital", "directory", "add", tmp_path / "sites.csv")
    ids = find("columbus", "--add", field="publisher_id")
    assert (ids["360001"], ids["360002"]) == ("linden", "physicians")


def test_from_a_place_to_a_ranking(cli, find, server, tmp_path):
    # One system's site lists them all, and its link for Elm County leads to Lake's file.
    files = {"Saint Mary Rehab": LAKE, "Saint Mary": MARY, "Linden": LINDEN, "Elm County": LAKE}
    index = "".join(
        f"location-name: {name}\nmrf-url: {server.serve(f'/{n}.json', as_json(file))}\n"
        for n, (name, file) in enumerate(files.items())
    )
    site = server.serve("/cms-hpt.txt", index.encode()).removesuffix("cms-hpt.txt")
    ccns = ("360001", "360002", "361301", "362001")
    (tmp_path / "sites.csv").write_text("ccn,site\n" + "".join(f"{c},{site}\n" for c in ccns))
    cli("hospital", "directory", "add", tmp_path / "sites.csv")

    area = ("--near", "43210", "--miles", 30)
    ids = {"360001": "linden", "360002": "saint-mary", "361301": "elm-county", "362001": None}
    assert find(*area, "--add", field="publisher_id") == ids
    assert find(*area, "--add", field="publisher_id") == ids
    assert set(find(*area).values()) == {"recorded", "missing"}

    warnings = cli("hospital", "fetch").stderr
    assert "elm-county: It was recorded as Elm County Hospital" in warnings
    assert "its header shows Lake Hospital" in warnings and "linden" not in warnings
    assert [ccn for ccn, status in find(*area).items() if status == "loaded"] == list(ccns[:2])

    ranked = cli("hospital", "rank", *area, "--json").json
    assert [(row["contract_rank"], row["display_name"]) for row in ranked] == [
        (1, "Linden Hospital"),
        (2, "St Mary's Medical Center"),
    ]
    answer = " ".join(cli("hospital", "rank", *area).stdout.split())
    assert "not loaded: Oak Specialty Hospital; Elm County Hospital." in answer
