import os
import sqlite3
from contextlib import closing

import pytest

from catalog_layout.errors import CatalogError, MissingFileError, NewerFormatError
from catalog_layout.lake import Lake
from tests.catalog_layout import children
from tests.catalog_layout.examples import write_counts

on_each_storage = pytest.mark.parametrize("place", ["sqlite", "glue"], indirect=True)


@on_each_storage
def test_files_are_published_read_listed_and_deleted(any_lake):
    storage = any_lake.storage
    with any_lake.scratch() as scratch:
        (scratch / "built").write_bytes(b"content")
        storage.publish([(scratch / "built", "a/k=%2F é/file"), (scratch / "built", "ab/file")])
        assert storage.local_path("a/k=%2F é/file", scratch).read_bytes() == b"content"
    assert storage.create("a/marker", b"first")
    assert not storage.create("a/marker", b"second")
    assert (storage.read("a/marker"), storage.read_range("a/marker", 3, 9)) == (b"first", b"st")
    storage.write("a/marker", b"")
    assert storage.size("a/marker") == 0
    assert (storage.folders("a"), storage.folders("none")) == ({"k=%2F é"}, set())
    assert sorted(file[:2] for file in storage.list("a")) == [
        ("a/k=%2F é/file", 7),
        ("a/marker", 0),
    ]
    storage.delete(["ab/file", "ab/never"])
    assert storage.size("ab/file") is None
    for read in (storage.read, lambda key: storage.local_path(key, scratch)):
        with pytest.raises(MissingFileError):
            read("ab/file")


@on_each_storage
def test_a_key_cannot_leave_the_lake(any_lake):
    for key in ("../outside", "/outside", "a/../../outside"):
        with pytest.raises(CatalogError, match="inside the lake"):
            any_lake.storage.write(key, b"")


def test_files_and_folders_are_synced_before_the_commit_names_them(lake, monkeypatch):
    synced, at_commit = set(), []
    fsync, register = os.fsync, lake.catalog.register
    monkeypatch.setattr(os, "fsync", lambda file: (synced.add(os.fstat(file).st_ino), fsync(file)))
    lake.catalog.register = lambda *new, **how: (at_commit.extend(synced), register(*new, **how))
    file = lake.storage.root / write_counts(lake, "s", 1).partition.file_keys[0]
    path = [file, *(folder for folder in file.parents if folder.is_relative_to(lake.storage.root))]
    assert {step.stat().st_ino for step in path} <= set(at_commit)


def test_a_folder_that_cannot_be_read_is_not_taken_for_empty(lake, monkeypatch):
    def scandir(folder, real=os.scandir):  # Permissions would not stop root.
        if folder.endswith(("closed/", "lost+found/")):
            raise PermissionError(13, "Permission denied")
        return real(folder)

    lake.storage.write("lost+found/file", b"")
    lake.storage.write("a/closed/file", b"")
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(CatalogError, match="a/closed/ cannot be read: Permission denied"):
        list(lake.storage.list(""))
    assert list(lake.storage.list("absent")) == []


def test_only_abandoned_scratch_is_swept(lake):
    with lake.scratch() as live:
        abandoned = live.with_name("work-abandoned")
        (abandoned / "part").mkdir(parents=True)
        with lake.scratch():
            assert (live.exists(), abandoned.exists()) == (True, False)
    assert not live.exists()


@pytest.mark.parametrize("place", ["sqlite", "postgres"], indirect=True)
def test_a_lock_excludes_other_processes(processes, any_lake):
    any_lake.storage.write("counter", b"0")
    processes.race(children.increment, 6)
    assert any_lake.storage.read("counter") == b"6"


def test_a_newer_or_damaged_catalog_is_refused(tmp_path):
    with Lake.in_folder(tmp_path) as lake:
        lake.catalog.tables()
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as database, database:
        database.execute("UPDATE catalog_format SET version = 2")
    with pytest.raises(NewerFormatError, match="Upgrade"):
        Lake.in_folder(tmp_path).catalog.tables()
    (tmp_path / "catalog.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(CatalogError, match=r"catalog\.sqlite"):
        Lake.in_folder(tmp_path).catalog.tables()
