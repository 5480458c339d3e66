import random
import string

import pytest

from source_files.download.credentials import unsigned, without_credentials


@pytest.mark.parametrize(
    "query",
    [
        "?sig=@",
        "?sv=2022&se=@&SIG=@&year=2026",
        "?X-Amz-Credential=@&X-Amz-Security-Token=@&X-Amz-Signature=@",
        "?AWSAccessKeyId=@&Expires=@&Signature=@",
        "?api_key=@&apiKey=@&subscription-key=@&key=@",
        "?$$app_token=@&%24%24app_token=@&__token__=@&auth[token]=@",
        "?user=me&password=@&client_secret=@",
        "?secretKey=@&registrationkey=@&wskey=@&pw=@&appid=@&X-Auth-Id=@&id=7",
        "?code=@",
        ";jsessionid=@",
        "#access_token=@",
        "?url=https%3A%2F%2Fa.example%2Ff%3Fsig%3D@%26year%3D2026&x=1",
        "?url=https://a.example/f?sig=@",
    ],
)
def test_a_secret_parameter_loses_its_value_and_nothing_else(query):
    url = f"https://example.org/f.csv{query}"
    shown = without_credentials(url.replace("@", "s3cr%2Bet/0123456789abcdef=="))
    assert shown == url.replace("@", "REDACTED") == without_credentials(shown)


def test_a_user_and_password_go():
    assert without_credentials("https://me:p@ss%@example.org/a@b") == "https://example.org/a@b"
    assert without_credentials("https://me:pa/s#s@example.org/a") == "https://example.org/a"
    assert without_credentials("https://example.org:80/a@b") == "https://example.org:80/a@b"


def test_parameters_that_name_the_file_stay():
    url = "https://example.org/key=1?year=2026&code=AR&keyword=a&design=b&author=c&monkey=d&sig="
    assert without_credentials(url) == url


@pytest.mark.parametrize("place", ["/api/@/f.csv", "/exports/@.csv.gz", "/f?id=7&k=@", "/f?@"])
@pytest.mark.parametrize(
    ("letters", "length"),
    [
        ("0123456789abcdef", 32),
        (string.ascii_lowercase + string.digits, 32),
        (string.ascii_letters + string.digits, 24),
        (string.ascii_letters + string.digits + "-_", 43),
    ],
)
def test_a_random_key_is_redacted_wherever_it_stands_and_links_stay_distinct(
    place, letters, length
):
    choose = random.Random(1).choices
    urls = {
        key: "https://example.org" + place.replace("@", key)
        for key in ("".join(choose(letters, k=length)) for _ in range(200))
    }
    shown = {key: without_credentials(url) for key, url in urls.items()}
    # By chance, a rare key reads like words.
    assert sum(key in url for key, url in shown.items()) <= 2
    assert len(set(shown.values())) == len(urls)
    for key, url in urls.items():
        assert unsigned(url) == url
        assert without_credentials(shown[key]) == shown[key]
        assert shown[key].endswith(place.partition("@")[2])


@pytest.mark.parametrize(
    "path",
    [
        "/dataset/f7fefddf-238c-49ea-afa5-07cb0e0a0d2c/download?id=7&secretaria=salud",
        "/581234567_Emory-University-Hospital_standardcharges.csv",
        "/1234567890123456789/PY2025_Medicare_Shared_Savings_Program_Participants.csv",
        "/MUP_PHY_R25_P05_V20_D23_Prov_Svc.csv?passengers=2&from=2026-01-01T00:00:00Z",
        "/FY2026IPPSImpactFile.zip?$where=permitIssueDate>2020&ids=10,20,30,40,50,60",
        "/StandardChargesForStMaryMedicalCenter.json",
    ],
)
def test_names_that_people_wrote_and_uuids_stay(path):
    assert without_credentials(f"https://example.org{path}") == f"https://example.org{path}"
