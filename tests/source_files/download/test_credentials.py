import pytest

from source_files.download.credentials import without_credentials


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
