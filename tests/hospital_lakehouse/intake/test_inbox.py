import os
import signal
import subprocess
import sys
import time

import pytest

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.inbox import watch
from hospital_lakehouse.intake.inbox.loading import archive_all, idle_files, take
from hospital_lakehouse.intake.inbox.watch import Watch, wait_for_file
from hospital_lakehouse.intake.record import read_record
from tests.hospital_lakehouse.defs.samples import NEWER, age, drop, files_in


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def lake(tmp_path):
    with Lake.in_folder(tmp_path) as lake:
        yield lake


def after_two_looks(inbox):
    seen = Watch()
    assert seen.look(inbox) == []
    return seen.look(inbox)


def take_and_archive(lake, inbox, file):
    with take(inbox, file):
        pass
    archive_all(lake, inbox)


def test_a_file_is_complete_once_two_looks_agree(inbox):
    file, seen = drop(inbox, "alder/a.json", b"{"), Watch()
    assert seen.look(inbox) == []
    drop(inbox, "alder/a.json", b"{}")
    assert seen.look(inbox) == []
    assert seen.look(inbox) == [file]


def test_a_new_folder_is_seen_in_an_inbox_that_had_long_been_still(inbox, monkeypatch):
    time.sleep(0.05)
    later = time.time() + 5
    monkeypatch.setattr(watch.time, "time", lambda: later)
    assert after_two_looks(inbox) == []
    file = drop(inbox, "alder/a.json")
    assert after_two_looks(inbox) == [file]


def test_a_file_written_just_now_waits(inbox):
    drop(inbox, "alder/a.json").touch()
    assert after_two_looks(inbox) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of a file's writers")
def test_a_stalled_copy_waits_for_as_long_as_it_holds_the_file(inbox):
    file = drop(inbox, "alder/a.json")
    with file.open("ab"):
        assert after_two_looks(inbox) == []
    with file.open("rb"):
        assert after_two_looks(inbox) == [file]


@pytest.mark.parametrize(
    "names",
    [
        ["alder/.a.json.Xy12Ab"],
        ["alder/a.json.crdownload"],
        ["alder/A.JSON.TMP"],
        ["alder/a.json", "alder/a.json.part"],
        ["alder/a.json.download/a.json"],
        ["alder/~$a.csv", "alder/Thumbs.db", ".DS_Store", ".sync/a.json"],
        ["_refused/2026/alder/a.json"],
    ],
)
def test_partial_downloads_and_hidden_files_are_left(inbox, names):
    for name in names:
        drop(inbox, name)
    assert after_two_looks(inbox) == []


def test_each_look_visits_few_folders_and_all_get_their_turn(inbox):
    folders = 3 * watch.FOLDERS_PER_LOOK
    files = {drop(inbox, f"h{number}/a.json", b"") for number in range(folders)}
    seen, found = Watch(), []
    for _ in range(4):
        found += seen.look(inbox)
        assert len(seen.seen) <= 2 * watch.FOLDERS_PER_LOOK
        for file in found:
            file.unlink(missing_ok=True)
    assert sorted(found) == sorted(files)


def test_waiting_for_a_file_that_never_rests_ends_with_its_name(inbox, monkeypatch):
    assert wait_for_file(inbox, "alder") is None
    monkeypatch.setattr(watch, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(watch, "_has_writer", lambda path: True)
    drop(inbox, "alder/a.json")
    with pytest.raises(HospitalError, match=r"a\.json is still being written"):
        wait_for_file(inbox, "alder")


def test_only_one_taker_gets_a_file_and_nobody_sees_it_meanwhile(inbox):
    file = drop(inbox, "alder/a.json")
    with take(inbox, file) as first, take(inbox, file) as second:
        assert (first.publisher_id, second) == ("alder", None)
        assert list(idle_files(inbox)) == []
    assert list(idle_files(inbox)) == [first]


def test_a_file_that_changed_after_it_was_archived_is_kept_and_archived_again(lake, inbox):
    take_and_archive(lake, inbox, drop(inbox, "alder/a.json"))
    [taken] = idle_files(inbox)
    taken.path.write_bytes(NEWER.read_bytes() + b"\n")
    age(taken.path)
    taken.release()
    archive_all(lake, inbox)
    assert taken.source_file_id == list(read_record(lake, "alder").files)[1]
    taken.release()
    assert files_in(inbox) == []


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("St Mary's/a.json", "cannot be a publisher's id"),
        ("a.json", "is in no publisher's folder"),
        (os.fsdecode(b"caf\xe9/a.json"), "cannot be a publisher's id"),
    ],
)
def test_a_misplaced_file_is_refused_and_can_be_found(lake, inbox, name, reason):
    file = drop(inbox, name)
    assert after_two_looks(inbox) == [file]
    take_and_archive(lake, inbox, file)
    [why] = inbox.glob("_refused/*.why.txt")
    assert reason in why.read_text()
    [kept] = inbox.glob("_refused/*/**/a.json")
    assert kept.read_bytes() == NEWER.read_bytes()


def test_a_link_is_refused_and_its_target_untouched(lake, inbox, tmp_path):
    target, link = drop(tmp_path, "a.json"), inbox / "alder" / "link.json"
    link.parent.mkdir()
    link.symlink_to(target)
    age(link)
    take_and_archive(lake, inbox, link)
    assert "is a link" in next(inbox.glob("_refused/*.why.txt")).read_text()
    assert target.exists()


KILLED = """
import os, sys
from pathlib import Path
from catalog_layout.lake import Lake
from hospital_lakehouse.intake.inbox import loading

folder, owner, name = Path(sys.argv[1]), *sys.argv[2].split(".")
setattr({"Path": Path, "loading": loading}[owner], name, lambda *_: os.kill(os.getpid(), 9))
with loading.take(folder / "inbox", folder / "inbox/alder/a.json") as taken:
    taken.archive(Lake.in_folder(folder))
    taken.release()
"""


@pytest.mark.parametrize(
    "step", ["Path.rename", "loading.admit", "Path.write_text", "loading.is_at_rest"]
)
def test_a_killed_taker_loses_nothing(lake, inbox, tmp_path, step):
    drop(inbox, "alder/a.json")
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path, step], check=False)
    assert killed.returncode == -signal.SIGKILL
    for file in after_two_looks(inbox):
        take_and_archive(lake, inbox, file)
    archive_all(lake, inbox)
    [taken], archived = idle_files(inbox), read_record(lake, "alder").offered
    assert taken.source_file_id == archived.source_file_id
    assert lake.storage.read(archived.archive_key) == NEWER.read_bytes()
