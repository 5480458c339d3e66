import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from civiclake.errors import CiviclakeError, SettingsError
from civiclake.home import Home


def settings_from(folder, text, **variables):
    home = Home(folder, variables)
    home.settings_file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return home.settings


def test_a_variable_overrides_the_file_unless_it_is_empty(tmp_path):
    settings = settings_from(
        tmp_path,
        'files = "here"\ncatalog = "glue"\n[size_caps]\ncsv = 5\nzip = 6',
        CIVICLAKE_FILES="there",
        CIVICLAKE_CATALOG="",
        OPENARG_USE_RAW_LAYER="0",
        OPENARG_MAX_DOWNLOAD_CSV_BYTES="7",
    )
    assert (settings.files, settings.catalog, settings.use_raw_layer) == ("there", "glue", False)
    assert (settings.size_caps.csv, settings.size_caps.zip) == (7, 6)


def test_a_file_saved_on_windows_reads(tmp_path):
    assert settings_from(tmp_path, b'\xef\xbb\xbf# mine\r\nfiles = "x"\r\n').files == "x"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nfiles = ", r"is not valid TOML: .*line 2|end of document"),
        ('fils = "x"', "unknown key `fils`. Did you mean `files`"),
        ("[portals.a]\n[portals.b]\nlimt = 1", "portals.b: unknown key `limt`. Did you mean"),
        ('[portals.a]\n[portals.b]\nlimit = "few"', "portals.b.limit: Expected `int"),
        ('[portals.a]\n[portals."Not ok"]', "portals.Not ok: not a valid name"),
        ('catalog = "oracle"', "catalog: must be sqlite, postgres, glue or a postgresql:// URL"),
        ('postgres_url = "host=x"', "postgres_url: must start with postgresql://"),
        ('files = "gs://x"', "files: must be a folder or s3://"),
        (b"\n# caf\xe9", "line 2: not UTF-8"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message) as refusal:
        settings_from(tmp_path, text)
    assert "civiclake.toml" in str(refusal.value)


@pytest.mark.parametrize(
    "table", ["hospitals.elm", "cleanup", "payers", "plan_classes", "dagster.concurrency.runs"]
)
def test_a_setting_added_at_the_end_is_sent_to_the_top(tmp_path, table):
    with pytest.raises(SettingsError, match=rf"{table}: `run_history_days` .* above the first"):
        settings_from(tmp_path, f"[{table}]\nrun_history_days = 30")


def test_a_settings_name_may_mean_something_else_in_a_table(tmp_path):
    text = "[payers]\nfiles = ['x']\n[dagster.storage.postgres]\npostgres_url = 'postgresql://'"
    assert settings_from(tmp_path, text).payers == {"files": ["x"]}


def test_a_bad_variable_is_named_and_not_the_file(tmp_path):
    with pytest.raises(SettingsError, match=r"^OPENARG_USE_RAW_LAYER: "):
        settings_from(tmp_path, "", OPENARG_USE_RAW_LAYER="maybe")


def test_saving_entries_keeps_comments_and_permissions(home):
    mine = "# mine\n[portals.a]  # first\nlimit = 1  # enough\nsearch = 'x'\n"
    home.settings_file.write_text(mine)
    home.settings_file.chmod(0o600)

    home.save_entries("portals", {"b": {"search": 'a "b"\n[c]', "limit": None}})
    assert home.settings_file.read_text().startswith(mine)
    assert home.settings.portals["b"].search == 'a "b"\n[c]'

    home.save_entries("portals", {"a": {"limit": 2}, "c": {}})
    assert "# mine\n[portals.a]  # first\nlimit = 2  # enough\n" in home.settings_file.read_text()
    assert home.settings.portals["a"].search is None
    assert set(home.settings.portals) == {"a", "b", "c"}
    assert stat.S_IMODE(home.settings_file.stat().st_mode) == 0o600


def test_an_entry_joins_an_inline_table(home):
    home.settings_file.write_text("portals = { a = { limit = 1 } }\n")
    home.save_entries("portals", {"b": {"limit": 2}})
    assert [portal.limit for portal in home.settings.portals.values()] == [1, 2]


def test_a_bad_entry_saves_none(home):
    home.settings_file.write_text("# mine\n")
    with pytest.raises(SettingsError, match=r"portals\.b"):
        home.save_entries("portals", {"a": {}, "b": {"limit": 0}})
    assert home.settings_file.read_text() == "# mine\n"


def test_writers_side_by_side_lose_nothing(home):
    def add(number):
        Home(home.path).save_entries("portals", {f"p{number}": {"limit": number}})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(1, 25)))
    assert sorted(portal.limit for portal in home.settings.portals.values()) == [*range(1, 25)]


def test_a_newer_home_is_refused(home):
    (home.path / ".format-version").write_text("3\n")
    with pytest.raises(CiviclakeError, match=r"format version '3'.*Upgrade"):
        Home(home.path)


def test_no_variable_reaches_the_demo(home):
    production = {"CIVICLAKE_FILES": "s3://real"}
    assert Home(home.path, production).settings.files == "s3://real"
    assert Home(home.demo().path, production).settings.files == "files"


def test_the_demo_does_not_take_over_a_users_folder(home):
    Home(home.path / "demo").lay_out()
    with pytest.raises(CiviclakeError, match="holds other files"):
        home.demo()


@pytest.mark.parametrize(
    "text",
    [
        "# mine\n[portals.a]  # gone\nlimit = 1\n\n# on b\n[portals.b]\n",
        "# mine\n[portals]\na = { limit = 1 }\n# on b\nb = {}\n",
        "# mine\nportals.a.limit = 1\n# on b\nportals.b.limit = 2\n",
        "# mine\n[portals.b]\n[cleanup]\n[portals.a]\nlimit = 1\n# on b\n",
    ],
)
def test_removing_an_entry_keeps_the_others_comments(home, text):
    home.settings_file.write_text(text)
    home.save_entries("portals", {"a": None, "never-there": None})
    assert set(home.settings.portals) == {"b"}
    assert all(comment in home.settings_file.read_text() for comment in ("# mine", "# on b"))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://",
        "postgresql://me@/lake?host=/tmp/a%20b&user=me@work",
        "postgres://me:%C3%B1%25?#:x@[::1]:5432,other:5433/lake",
        "postgresql+psycopg2://me:x@host",
    ],
)
def test_what_postgres_takes_for_a_url_is_accepted(tmp_path, url):
    assert settings_from(tmp_path, "", CIVICLAKE_POSTGRES_URL=url).postgres_url == url


@pytest.mark.parametrize(
    "command", [("init",), ("hospital", "add", "elm", "http://127.0.0.1:9/elm.csv?sig=s3cret")]
)
def test_only_its_owner_can_read_a_new_settings_file(cli, home, command):
    cli(*command)
    assert home.settings_file.stat().st_mode & 0o077 == 0
