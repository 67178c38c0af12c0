import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

from cxrgate import Results
from cxrgate.store import Journal, Store, fetch, memory_limit
from support.commands import cxrgate

LIMIT = "SELECT current_setting('memory_limit') AS size"
SPILLS = """
    SELECT sum(place * (number % 2)) AS total
    FROM (SELECT range AS number, row_number() OVER (ORDER BY -range) AS place FROM range(2000000))"""
CANNOT_SPILL = "SELECT len(list(range)) AS n FROM range(10000000)"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(memory_limit, "MEMORY_LIMIT", "40MB")
    store = Store(tmp_path / "results.duckdb")
    store.create()
    return store


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_a_query_spills_into_a_private_folder_that_is_then_removed(store, scratch):
    with store.reading() as connection:
        before = fetch(connection, LIMIT)
        assert fetch(connection, SPILLS) == [{"total": 1_000_000**2}]
        assert fetch(connection, LIMIT) == before == [{"size": "38.1 MiB"}]
        (setting,) = fetch(connection, "SELECT current_setting('temp_directory') AS folder")
        assert Path(setting["folder"]).parent == scratch
        assert Path(setting["folder"]).stat().st_mode & 0o777 == 0o700
    assert not list(scratch.iterdir())


def test_a_query_that_cannot_spill_gets_the_memory_that_it_needs(store):
    with store.reading() as connection:
        with pytest.raises(duckdb.OutOfMemoryException):
            connection.execute(CANNOT_SPILL).fetchall()
        assert fetch(connection, CANNOT_SPILL) == [{"n": 10_000_000}]


def test_a_query_gets_memory_when_there_is_no_room_to_spill(store):
    with store.reading() as connection:
        connection.execute("SET max_temp_directory_size = '1KB'")
        assert fetch(connection, SPILLS) == [{"total": 1_000_000**2}]
        assert fetch(connection, LIMIT) != [{"size": "38.1 MiB"}]


def test_with_no_temporary_folder_nothing_is_bounded(store, scratch):
    scratch.rmdir()
    store.write("a", {"stored_exclusions": [{"case_id": "1", "reason": "why"}]})
    with store.reading() as connection:
        assert connection.execute(CANNOT_SPILL).fetchall() == [(10_000_000,)]
        assert fetch(connection, "SELECT case_id FROM exclusions") == [{"case_id": "1"}]


def test_another_reader_in_the_same_process_gets_a_copy_and_not_the_limit(store):
    with store.reading(), store.reading(limited=False) as other:
        assert other.execute(CANNOT_SPILL).fetchall() == [(10_000_000,)]


def test_a_users_own_query_has_duckdbs_usual_limits(store):
    settings = "SELECT current_setting('memory_limit') AS size, current_setting('threads') AS threads"
    with duckdb.connect() as plain:
        usual = fetch(plain, settings)
    assert cxrgate("sql", settings, "--db", store.path, "--format", "json").json() == usual
    assert Results(store.path).sql(settings).fetchall() == [tuple(usual[0].values())]


def test_threads_that_write_at_once_store_each_row_once(store, scratch):
    scratch.rmdir()  # so that their connections have equal settings, and DuckDB lets them share the file
    journals = [Journal(store.journals, f"run {number}") for number in range(12)]
    for journal in journals:
        journal.write({"stored_exclusions": [{"case_id": "1", "reason": "why"}]})
        journal.close()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: store.load_if_free(), range(3)))
    with store.reading() as connection:
        assert fetch(connection, "SELECT count(*) AS n FROM exclusions") == [{"n": 12}]
