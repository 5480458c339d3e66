"""Writers, clean-up and readers side by side, and stores that are not what this release wrote."""

import json
import time
from datetime import timedelta
from functools import partial

import pytest

from catalog_layout.errors import NewerFormatError
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.intake import archive
from hospital_lakehouse.runs import retention
from tests.hospital_lakehouse.sources import children
from tests.hospital_lakehouse.sources.examples import (
    JANUARY,
    JUNE,
    OTHER_DAY,
    assert_sound,
    clean_up,
    dollars,
    load,
    price_file,
    runs,
)


def few_and_many(few, many):
    return pytest.mark.parametrize("count", [few, pytest.param(many, marks=pytest.mark.exhaustive)])


@few_and_many(3, 16)
def test_one_file_loaded_at_once_is_built_once(nursery, folder, count):
    nursery.race(*[partial(children.load_and_note, folder, JANUARY)] * count)
    assert len(list(folder.parent.glob("built-*"))) == 1
    assert len(list(folder.parent.glob("reused-*"))) == count - 1
    assert dollars(folder, "hospital_history") == [100]
    assert_sound(folder)


@few_and_many(3, 16)
def test_publishers_load_side_by_side_also_when_they_share_a_file(nursery, folder, count):
    amounts = [1 + number // 2 for number in range(count)]
    nursery.race(*(partial(load, folder, price_file(a), f"p{n}") for n, a in enumerate(amounts)))
    assert dollars(folder) == amounts
    assert_sound(folder)


@few_and_many(2, 12)
def test_of_a_publishers_files_loaded_at_once_the_newest_is_current(nursery, folder, count):
    months = range(1, count + 1)
    files = [price_file(month, updated=f"2025-{month:02}-01") for month in months]
    nursery.race(*(partial(load, folder, file) for file in reversed(files)))
    assert (dollars(folder), dollars(folder, "hospital_history")) == ([count], list(months))
    assert_sound(folder)


@few_and_many(2, 20)
def test_clean_up_racing_loads_removes_only_replaced_runs(nursery, folder, count):
    """The loads go back and forth between two runs, so each is wanted again as it falls due."""
    load(folder, JANUARY)
    done = folder.with_name("done")
    loads = [partial(load, folder, JANUARY, as_of=day) for day in [None, OTHER_DAY] * count][1:]
    cleaning = partial(children.keep_cleaning, folder, timedelta(0), done)
    nursery.race(partial(children.in_turn, loads, done), cleaning, cleaning)
    # A load reuses a replaced run that is still there, so either day's may be the latest build.
    latest = max(runs(folder), key=lambda run: run.built_at)
    clean_up(folder)
    assert runs(folder) == [latest]
    assert dollars(folder) == [100]
    assert_sound(folder)


@few_and_many(1, 8)
def test_queries_racing_loads_and_clean_up_see_one_whole_file(nursery, folder, count):
    for day in range(count):
        load(folder, JANUARY, as_of=OTHER_DAY + timedelta(day))
    load(folder, JANUARY)
    done = folder.with_name("done")
    writes = [partial(clean_up, folder), partial(load, folder, JUNE)]
    writes += [partial(load, folder, JUNE, as_of=OTHER_DAY + timedelta(n)) for n in range(count)]
    nursery.race(
        partial(children.in_turn, writes, done),
        partial(children.keep_cleaning, folder, retention.SOAK, done),
        partial(children.keep_querying, folder, ([100], [200, 300]), done),
    )
    assert len(runs(folder)) == 2 + count
    assert_sound(folder)


@pytest.mark.parametrize("later", [JANUARY + b" ", JANUARY.replace(b"100", b"900"), JANUARY[:50]])
def test_a_source_that_changes_while_it_is_read_is_not_archived(folder, monkeypatch, later):
    source = folder.with_name("prices.json")
    source.write_bytes(JANUARY)
    real = archive.stream_sha256

    def change_after_copying(stream, copy_to=None):
        digest = real(stream, copy_to)
        if copy_to:
            source.write_bytes(later)
        return digest

    monkeypatch.setattr(archive, "stream_sha256", change_after_copying)
    with Lake.in_folder(folder) as lake:
        time.sleep(0.02)  # longer than a tick of the file system's clock
        with pytest.raises(UnreadableFileError, match="changed while it was being read"):
            archive.admit(lake, source, "elm")
        assert list(lake.storage.list("hospital")) == []


@pytest.mark.parametrize(
    ("pattern", "field"),
    [("manifests/elm/*", "schema_version"), ("publishers/elm.json", "format")],
)
def test_a_newer_format_is_refused_and_left_alone(folder, pattern, field):
    load(folder, JANUARY)
    [path] = (folder / "files/hospital").glob(pattern)
    path.write_text(newer := json.dumps(json.loads(path.read_text()) | {field: 99}))
    with pytest.raises(NewerFormatError, match=r"format version 99.*Upgrade"):
        load(folder, JANUARY, repair=True)
    assert path.read_text() == newer
