import duckdb
import pytest

from civiclake.home import Home
from hospital_lakehouse.market.directory.addresses import parse_addresses
from hospital_lakehouse.market.directory.hospitals import read_directory
from hospital_lakehouse.market.directory.kinds import DIRECTORY
from hospital_lakehouse.market.directory.matching import Header, match
from hospital_lakehouse.market.directory.names import display_name
from hospital_lakehouse.market.reference.adding import add_reference
from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.readers.price_file import encoding_of, find_price_file, reader_for
from tests.hospital_lakehouse.market.directory.lists import FILES, write_directory
from tests.hospital_lakehouse.market.examples import mri

LINDEN = "1 Linden Way, Columbus, OH 43210"
MARY = "200 North 4th Street, Columbus, OH 43215"
IDENTITIES = (
    "SELECT publisher_id, ccn, display_name, city, state, matched_by "
    "FROM hospital.identity ORDER BY ALL"
)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    folder = tmp_path_factory.mktemp("directory")
    with Home(folder / "home").lake() as lake:
        add_reference(lake, DIRECTORY, [write_directory(folder / "files")])
        return read_directory(lake)


def matched(directory, names, addresses, npis):
    header = Header(names.split("|"), parse_addresses([addresses]), npis.split(), None)
    return match(header, directory)


@pytest.mark.parametrize(
    ("names", "addresses", "npis", "ccns", "matched_by"),
    [
        ("Anything", LINDEN, "1000000001", "360001", "npi and address"),
        ("A unit", LINDEN, "001000000011", "360001", "npi and address"),
        ("Renamed", "1 Linden Way Columbus Ohio 43210-0001", "", "360001", "address"),
        ("Renamed", "Main Campus, 1 Linden Way, Columbus, OH 43201", "", "360001", "address"),
        ("Linden", "1 Linden Way, Hartford, CT 6105", "", "070001", "address"),
        ("Elm", "P.O. Box 5, London, OH 43140", "", "361301", "address"),
        ("Mary", "200N 4TH ST, COLUMBUS, OH 43215", "", "360002", "address"),
        ("Moved", "8 New Rd, Dublin, OH 43017", "1000000001", "360001", "npi"),
        ("Shore campus", "77 Shore Drive, Mansfield, OH 44903", "", "360004", "address"),
        ("Lake", "", "1000000004", "360004", "npi"),
        # An emergency room comes first, and the system states all of its NPIs.
        ("ER", f"5 Other St, Dublin, OH 43017, {LINDEN}", "1000000004 1000000001", "360001", None),
        ("One NPI of two hospitals", MARY, "1000000099", "360002", "npi and address"),
        ("Two", f"{MARY}|{LINDEN}", "1000000001 1000000002", "360002 360001", "npi and address"),
        ("A physicians' group", f"{LINDEN}|{MARY}", "1999999999", "360001 360002", "address"),
        ("Linden|Saint Mary", f"{LINDEN}|{MARY}", "1000000001", "360001 360002", None),
        ("Linden|Linden Rehab at St. Mary's", f"{LINDEN}|{MARY}", "1000000001", "360001", None),
        ("St. Mary's", MARY, "", "360002", "address"),
        ("Oak Specialty Hospital", MARY, "", "362001", "address"),
        ("Renumbered", "30 Elm Rd, London, OH 43140", "1000000003", "361301", "npi and address"),
    ],
)
def test_a_header_is_matched(directory, names, addresses, npis, ccns, matched_by):
    found = matched(directory, names, addresses, npis)
    assert [hospital.ccn for hospital in found.hospitals] == ccns.split()
    assert found.matched_by == (matched_by or "npi and address")


@pytest.mark.parametrize(
    ("names", "addresses", "npis", "cause"),
    [
        ("Linden Hospital", "", "", "none of its NPIs or addresses"),
        ("Linden Hospital", "2 Linden Way, Columbus, OH 43210", "", "none of its"),
        ("Linden Hospital", "1 Linden Way, Dayton, OH 45402", "", "none of its"),
        ("Elm", "PO Box 30, London, OH 43140", "", "none of its"),
        ("Linden Hospital", LINDEN, "1000000004", "Lake Hospital (Cleveland, OH, 360004), but"),
        ("Linden Hospital", "8 Palm Rd, Weston, FL 33331", "1000000001", "address is elsewhere"),
        ("Holdings", "", "1000000099", "no address says which"),
        ("Pine Rehabilitation Hospital", LINDEN, "", "hospitals share buildings"),
    ],
)
def test_evidence_in_doubt_gives_no_ccn_and_says_why(directory, names, addresses, npis, cause):
    found = matched(directory, names, addresses, npis)
    assert not found.hospitals and cause in found.problem


def test_without_enrollments_another_name_may_be_a_tenants(home, tmp_path):
    (general := tmp_path / "general.csv").write_text(FILES["general.csv"])
    with home.lake() as lake:
        add_reference(lake, DIRECTORY, [general])
        directory = read_directory(lake)
    for names in ("Saint Mary Hospital|Holdings", "Oak Health St. Mary's Columbus", "ER|St Mary"):
        assert [each.ccn for each in matched(directory, names, MARY, "").hospitals] == ["360002"]
    found = matched(directory, "Regency Hospital of Columbus|Tenant LLC", MARY, "1000000005")
    assert not found.hospitals and "Hospital Enrollments" in found.problem


@pytest.mark.parametrize(
    "name",
    [
        "UCSF Medical Center",
        "St Mary's Hospital of the Valley",
        "McLaren O'Connor SSM Health-Fort Dodge",
        "The 60th Medical Group",
        "Hospital Peña",
        "Lac Qui Parle Hospital",
    ],
)
def test_a_name_in_capitals_gets_normal_capitalization(name):
    assert display_name(f"{name.upper()}, INC.") == display_name(name) == name


def test_a_name_keeps_the_capitals_of_the_hospitals_own_file():
    assert display_name("ZENCARE ABO CENTER", ["ZenCare ABO East"]) == "ZenCare ABO Center"


def test_the_views_follow_the_file_the_directory_and_then_the_user(cli, load, tmp_path):
    def identities():
        rows = cli("sql", "--format", "json", IDENTITIES).json
        return [tuple(row.values()) for row in rows]

    header = {
        "hospital_name": "Holdings LLC",
        "location_name": ["DUBLIN ER", "LINDEN MAIN", "SAINT MARY"],
        "hospital_address": ["5 Other St, Dublin, OH 43017", LINDEN.upper(), MARY],
        "type_2_npi": ["1000000001", "1000000002"],
    }
    load(mri(500, **header), "x")
    assert identities() == [("x", None, "Linden Main", "Columbus", "OH", None)]

    cli("hospital", "directory", "add", write_directory(tmp_path / "files"))
    known = ("Linden Hospital", "Columbus", "OH", "npi and address")
    assert identities() == [("x", "360001", *known), ("x", "360002", *known)]
    assert load.sql(
        "SELECT count(DISTINCT ccn), count(*), count(latitude) FROM hospital.directory"
    ) == [(7, 7, 7)]

    cli("hospital", "add", "x", "--ccn", "70001", "--name", "eLinden")
    assert identities() == [("x", "070001", "eLinden", "Hartford", "CT", "user")]
    assert "no hospital 999999" in cli("hospital", "add", "x", "--ccn", "999999").stderr
    assert "six digits" in cli("hospital", "add", "x", "--ccn", "1000000001", exit_code=1).stderr


def test_files_of_one_hospital_are_told_apart_by_location_and_then_by_id(cli, load, tmp_path):
    cli("hospital", "directory", "add", write_directory(tmp_path / "files"))
    for key, location in {"a": "Linden East", "b": "Linden West", "c": "Linden West"}.items():
        load(mri(500, hospital_name=key, location_name=[location], hospital_address=[LINDEN]), key)
    names = load.sql("SELECT display_name FROM hospital.identity ORDER BY publisher_id")
    assert names == [("Linden East",), ("Linden West [b]",), ("Linden West [c]",)]


def test_real_hospitals_get_their_ccns_with_or_without_npis(home, corpus, tmp_path):
    expected = {
        "adventhealth-orlando": "100007",
        "banner": "030002",
        "dmc-harper": "230104",
        "emory": "110010",
        "marthas-vineyard": "221300",
        "md-anderson": "450076",
        "orlando-regional": "100006",
        "stanford": "050441",
        "tampa": "100128",
        "ucsf": "050454",
        "unc": "340061",
    }
    with home.lake() as lake:
        add_reference(lake, DIRECTORY, [corpus / "directory" / "Hospital_General_Information.csv"])
        general = read_directory(lake)
        add_reference(lake, DIRECTORY, [corpus / "directory" / "Hospital_Enrollments.csv.gz"])
        directory = read_directory(lake)
    for name, ccn in expected.items():
        [path] = (corpus / "hospital").glob(f"{name}.*")
        file, inspection = find_price_file(path, name), Inspection()
        encoding = encoding_of(file, None, inspection)
        envelope = reader_for(file, encoding, inspection, duckdb.connect, tmp_path).envelope
        names = [*envelope.locations, envelope.hospital_name]
        for npis in (envelope.npis, []):
            header = Header(names, parse_addresses(envelope.addresses), npis, envelope.state)
            assert [each.ccn for each in match(header, directory).hospitals] == [ccn], name
        listed = [ccn] if ccn in general.hospitals else []
        assert [each.ccn for each in match(header, general).hospitals] == listed, name
