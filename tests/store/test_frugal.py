import tempfile
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest

from cxrgate.store import Store, database, fetch

LIMIT = "SELECT current_setting('memory_limit') AS size"
SPILLS = """
    SELECT sum(place * (number % 2)) AS total
    FROM (SELECT range AS number, row_number() OVER (ORDER BY -range) AS place FROM range(2000000))"""
CANNOT_SPILL = "SELECT len(list(range)) AS n FROM range(3000000)"


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "results.duckdb")
    store.create()
    return store


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_a_query_spills_into_a_private_folder_that_is_then_removed(store, scratch):
    with store.reading(40) as connection:
        before = fetch(connection, LIMIT)
        assert fetch(connection, SPILLS) == [{"total": 1_000_000**2}]
        assert fetch(connection, LIMIT) == before == [{"size": "38.1 MiB"}]
        (setting,) = fetch(connection, "SELECT current_setting('temp_directory') AS folder")
        assert Path(setting["folder"]).parent == scratch
        assert Path(setting["folder"]).stat().st_mode & 0o777 == 0o700
    assert not list(scratch.iterdir())


def test_a_query_that_cannot_spill_gets_the_memory_that_it_needs(store):
    with store.reading(4) as connection:
        with pytest.raises(duckdb.OutOfMemoryException):
            connection.execute(CANNOT_SPILL).fetchall()
        assert fetch(connection, CANNOT_SPILL) == [{"n": 3_000_000}]


def test_a_query_gets_memory_when_there_is_no_room_to_spill(store):
    with store.reading(40) as connection:
        connection.execute("SET max_temp_directory_size = '1KB'")
        assert fetch(connection, SPILLS) == [{"total": 1_000_000**2}]
        assert fetch(connection, LIMIT) != [{"size": "38.1 MiB"}]


def test_with_no_temporary_folder_nothing_is_bounded(store, scratch):
    scratch.rmdir()
    store.write("a", {"stored_exclusions": [{"case_id": "1", "reason": "why"}]})
    with store.reading(4) as connection:
        assert connection.execute(CANNOT_SPILL).fetchall() == [(3_000_000,)]
        assert fetch(connection, "SELECT case_id FROM exclusions") == [{"case_id": "1"}]


def test_a_budget_does_not_reach_another_reader_in_the_same_process(store):
    with store.reading(4), store.reading() as other:
        assert other.execute(CANNOT_SPILL).fetchall() == [(3_000_000,)]


@pytest.mark.parametrize("megabytes", [1, 6, 12, 20])
def test_a_journal_that_does_not_load_within_the_budget_loses_nothing(store, monkeypatch, caplog, megabytes):
    monkeypatch.setattr(database, "Budget", SimpleNamespace(TABLES=megabytes))
    reasons = {str(number): f"{number} words " * 700 for number in range(600)}
    with store.writing("a") as journal:
        for case, reason in reasons.items():
            journal.write({"stored_exclusions": [{"case_id": case, "reason": reason}]})
    assert not caplog.records
    assert {path.suffix for path in store.journals.iterdir()} <= {".lock"}
    with duckdb.connect(store.path, read_only=True) as connection:
        assert sorted(connection.execute("SELECT case_id, reason FROM exclusions").fetchall()) == sorted(
            reasons.items()
        )
