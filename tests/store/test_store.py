import errno
import os
import shutil

import duckdb
import pyarrow as pa
import pytest

from cxrgate.errors import InputError
from cxrgate.store import Journal, Store, schema
from cxrgate.store.columns import encode
from cxrgate.store.owners import tables_digest
from support.bundles import Bundle, run_arguments
from support.commands import cxrgate, held, query, start, wait_until
from support.endpoint import ScriptedEndpoint


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("empty") / "results.duckdb")
    store.create()
    return store.path


@pytest.fixture
def store(empty, tmp_path):
    store = Store(shutil.copy(empty, tmp_path))
    store.journals.mkdir()
    return store


def excluding(*cases, reason="why"):
    return {"stored_exclusions": [{"case_id": case, "reason": reason} for case in cases]}


def stored(store):
    return [tuple(row.values()) for row in query(store.path, "FROM exclusions ORDER BY ALL")]


def test_rows_are_overwritten_by_key_and_replaced_by_run(store):
    store.write("a", excluding("1", "2"))
    store.write("b", excluding("1"))
    store.write("a", excluding("2", "2", reason="new"))
    assert stored(store) == [("a", "1", "why"), ("a", "2", "new"), ("b", "1", "why")]
    store.write("a", replace=excluding("3"))
    assert stored(store) == [("a", "3", "why"), ("b", "1", "why")]


def test_rows_and_columns_overwrite_each_other_in_the_order_of_writing(store):
    def columns(*cases, reason):
        return {"stored_exclusions": pa.Table.from_pylist(excluding(*cases, reason=reason)["stored_exclusions"])}

    with store.writing("a") as journal:
        journal.write(columns=columns("0", reason="replaced"))
        journal.write(replace=excluding("1", "2", reason="first"))
        journal.write(columns=columns("2", "3", "4", reason="second"))
        journal.write(excluding("3", reason="third"))
    assert stored(store) == [("a", "1", "first"), ("a", "2", "second"), ("a", "3", "third"), ("a", "4", "second")]


def test_a_summary_that_waited_in_a_journal_through_an_upgrade_is_not_used(store):
    for run in "old", "new":
        journal = Journal(store.journals, run)
        journal.write(excluding("1"), replace={"stored_summaries": [{"as_of": "2026-01-01T00:00:00"}]})
        journal.close()
        if run == "old":
            journal.path.write_text(journal.path.read_text().replace(tables_digest(), "older"))
    assert len(stored(store)) == 2
    assert query(store.path, "SELECT run FROM stored_summaries") == [{"run": "new"}]


def test_loading_a_journal_twice_changes_nothing(store):
    journal = Journal(store.journals, "a")
    journal.write(excluding("1"))
    journal.close()
    content = journal.path.read_bytes()
    store.write("a", excluding("1", reason="later"))
    assert not journal.path.exists()
    journal.path.write_bytes(content)
    assert stored(store) == [("a", "1", "later")]


def test_a_journal_cut_anywhere_gives_its_whole_records(store):
    journal = Journal(store.journals, "a")
    journal.write(excluding("1"))
    journal.write(excluding("2", "3"))
    content = journal.path.read_bytes()
    header, first = (place + 1 for place in [at for at, byte in enumerate(content) if byte == 10][:2])
    for size, rows in [(0, 0), (5, 0), (header + 9, 0), (first, 1), (len(content) - 1, 1), (len(content), 3)]:
        journal.path.write_bytes(content[:size])
        assert len(stored(store)) == rows


@pytest.mark.parametrize(
    "line",
    [
        b"{oops",
        b'{"put":{"stored_shards":[{"shard":"x"}]}}',
        b'{"put":{"nowhere":[{}]}}',
        b'{"columns":{"stored_shards":"%b"}}' % encode(pa.table({"shard": [0], "shards": [2]}))[:-40].encode(),
        b'{"columns":{"stored_shards":"%b"}}' % encode(pa.table({"shard": ["x"], "shards": [2]})).encode(),
    ],
    ids=["not JSON", "wrong type", "no such table", "columns cut short", "column of a wrong type"],
)
def test_a_damaged_journal_is_loaded_up_to_the_damage_and_kept_and_holds_up_no_other(store, line, caplog):
    journal = Journal(store.journals, "a")
    journal.write(excluding("1"))
    journal.write(excluding("2"))
    journal.close()
    lines = journal.path.read_bytes().splitlines()
    journal.path.write_bytes(content := b"\n".join([*lines[:2], line, *lines[2:], b""]))
    store.write("b", excluding("3"))
    assert stored(store) == [("a", "1", "why"), ("b", "3", "why")]
    assert journal.path.with_suffix(".damaged").read_bytes() == content
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("read_only", [True, False])
def test_a_session_left_open_never_fails_a_run(store, tmp_path, read_only):
    bundle = Bundle(tmp_path)
    with ScriptedEndpoint(bundle.model()) as endpoint, held(store.path, read_only=read_only):
        ran = cxrgate(*run_arguments(bundle, endpoint, store.path), status=0)
        assert "open in another program" in ran.err
        assert "3 of 3 cases" in ran.out
    assert cxrgate("sql", "SELECT completed FROM runs", "--db", store.path, "--format", "json").json() == [
        {"completed": 3}
    ]
    shutil.rmtree(store.journals)
    with duckdb.connect(store.path, read_only=True) as plain:
        assert plain.sql("SELECT count(low) FROM depth_metrics").fetchall() == [(3,)]


def test_a_new_database_is_made_while_the_model_is_called(tmp_path, monkeypatch):
    bundle, db, write_empty = Bundle(tmp_path), tmp_path / "new.duckdb", schema.write_empty
    with ScriptedEndpoint(bundle.model()) as endpoint:

        def after_a_call(path):
            wait_until(lambda: endpoint.requests, seconds=20)
            write_empty(path)

        monkeypatch.setattr(schema, "write_empty", after_a_call)
        assert "3 of 3 cases" in cxrgate(*run_arguments(bundle, endpoint, db), status=0).out


def test_two_runs_can_share_a_new_database(tmp_path):
    bundle, db = Bundle(tmp_path), tmp_path / "shared.duckdb"
    with ScriptedEndpoint(bundle.model()) as endpoint:
        for process in [start(*run_arguments(bundle, endpoint, db, "--name", name)) for name in "ab"]:
            _, err = process.communicate(timeout=120)
            assert process.returncode == 0, err
    assert query(db, "SELECT run, completed FROM runs ORDER BY run") == [{"run": n, "completed": 3} for n in "ab"]


def test_a_full_disk_stops_the_run_and_loses_nothing_stored(store, tmp_path):
    bundle = Bundle(tmp_path)
    with ScriptedEndpoint(bundle.model(otherwise="word " * 2000 + "\nAnswer: 1")) as endpoint:
        command = run_arguments(bundle, endpoint, store.path, "--concurrency", "1")
        process = start(*command, first="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))")
        _, err = process.communicate(timeout=120)
        assert process.returncode == 3, err
        assert "make room" in err
        assert 1 < len(endpoint.requests) < 16
        cxrgate(*command, status=0)
    assert len(endpoint.requests) == 17
    assert query(store.path, "SELECT count(*) AS n FROM responses") == [{"n": 16}]


def test_no_room_for_a_new_database_is_no_bad_input(tmp_path, monkeypatch):
    def no_room(path):
        raise duckdb.IOException(f"Could not write file {path}: {os.strerror(errno.ENOSPC)}")

    bundle, db = Bundle(tmp_path), tmp_path / "new.duckdb"
    with ScriptedEndpoint(bundle.model()) as endpoint:
        with monkeypatch.context() as patch:
            patch.setattr(schema, "write_empty", no_room)
            assert "make room" in cxrgate(*run_arguments(bundle, endpoint, db), status=3).err
        assert "3 of 3 cases" in cxrgate(*run_arguments(bundle, endpoint, db), status=0).out


def test_a_newer_file_is_refused_untouched(store, tmp_path):
    with duckdb.connect(store.path) as connection:
        connection.execute("UPDATE stored_meta SET value = '99' WHERE key = 'format_version'")
    before, bundle = store.path.read_bytes(), Bundle(tmp_path)
    with ScriptedEndpoint() as endpoint:
        for command in (("runs", "--db", store.path), run_arguments(bundle, endpoint, store.path)):
            assert "store format 99" in cxrgate(*command, status=2).err
    assert store.path.read_bytes() == before


def test_a_newer_journal_is_refused_and_kept(store):
    path = store.journals / "1-x-y.jsonl"
    path.write_text('{"format":99,"run":"a"}\n{"closed":true}\n')
    with pytest.raises(InputError, match="journal format 99"):
        stored(store)
    assert path.exists()


def test_an_older_file_is_migrated_once_and_keeps_the_analysts_own_views(store, monkeypatch):
    store.write("a", excluding("1"))
    with duckdb.connect(store.path) as connection:
        connection.execute("CREATE VIEW mine AS SELECT reason FROM exclusions")
        connection.execute("CREATE OR REPLACE VIEW exclusions AS SELECT 'outdated' AS reason")
    monkeypatch.setattr(
        schema, "MIGRATIONS", [*schema.MIGRATIONS, "UPDATE stored_exclusions SET reason = reason || '!'"]
    )
    for _ in range(2):
        assert query(store.path, "FROM mine") == [{"reason": "why!"}]


def test_a_failed_migration_leaves_the_file_as_it_was(store, monkeypatch):
    store.write("a", excluding("1"))
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "DELETE FROM stored_exclusions; SELECT error('no')"])
        with pytest.raises(duckdb.Error):
            stored(store)
    assert stored(store) == [("a", "1", "why")]


def test_a_file_that_is_not_ours_is_refused(tmp_path):
    with duckdb.connect(tmp_path / "theirs.duckdb") as connection:
        connection.execute("CREATE TABLE runs AS SELECT 1")
    (tmp_path / "labels.csv").write_text("a,b\n1,2\n")
    (tmp_path / "text.duckdb").write_text("hello")
    for name in ("theirs.duckdb", "labels.csv", "text.duckdb", "absent.duckdb"):
        assert "--db" in cxrgate("runs", "--db", tmp_path / name, status=2).err
    assert not (tmp_path / "absent.duckdb").exists()


def test_a_journal_left_before_there_was_a_file_is_not_taken_for_a_blank_store(tmp_path):
    store = Store(tmp_path / "results.duckdb")
    assert store.is_blank()
    store.journals.mkdir()
    killed = Journal(store.journals, "a")
    killed.write(excluding("1"))
    assert not store.is_blank()
    assert stored(store) == [("a", "1", "why")]
