import shlex

import pytest

from civiclake.cli.demo import CHAPTERS


def suggestions(output):
    lines = output.partition("Try next")[2].splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("  ") and "--demo" in line]


def test_the_demo_plays_every_chapter_apart_from_the_users_lake(cli, home, monkeypatch, tmp_path):
    monkeypatch.setenv("CIVICLAKE_FILES", str(tmp_path / "production"))
    played = cli.process("demo")
    assert CHAPTERS
    assert all(title in played.stdout for title in CHAPTERS)
    assert "checks passed" in played.stdout
    assert played.stderr == ""
    ending = played.stdout.partition("Try next")[2]
    assert "Ranking by paid claims" in ending
    for line, name in zip(ending.splitlines()[-2:], ("report.html", "report.xlsx"), strict=True):
        assert line.endswith(str(home.demo().path / name))
        assert (home.demo().path / name).is_file()
    assert ["--demo", "up"] in suggestions(played.stdout)

    assert not home.demo().embedded_postgres.is_running()
    assert not (tmp_path / "production").exists()
    assert cli("status", "--json").json["lake"]["tables"] == 0
    listed = cli("--demo", "hospital", "list", "--json").json
    failing = [row["publisher_id"] for row in listed if row["failing_checks"]]
    assert failing == ["birch-harbor", "dogwood-valley"]


@pytest.mark.exhaustive
def test_the_demo_plays_again_in_a_moved_home_and_its_suggestions_work(
    cli, home, monkeypatch, tmp_path
):
    cli.process("demo")
    monkeypatch.setenv("CIVICLAKE_HOME", str(home.path.rename(tmp_path / "moved")))
    try:
        for arguments in suggestions(cli.process("demo").stdout):
            if arguments != ["--demo", "up"]:
                assert cli.process(*arguments, cwd=tmp_path).stdout
    finally:
        cli.process("down")
