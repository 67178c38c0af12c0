import shutil
from concurrent.futures import ThreadPoolExecutor

import duckdb

from cxrgate.runs.deleting import delete_runs
from cxrgate.store import Store
from support.commands import cxrgate, held, query

FIGURES = "SELECT metric, value, low FROM metrics WHERE run = 'kept' ORDER BY ALL"


def test_a_deleted_runs_data_is_gone_from_every_byte_and_all_else_stays(tmp_path, monkeypatch):
    monkeypatch.setattr("cxrgate.store.database._WRITE_PATIENCE_SECONDS", 0)
    (folder := tmp_path / "it's").mkdir()
    db = folder / "results.duckdb"
    for name, mark in ("kept", "aaaaaaa"), ("gone", "zqzqzqz"):
        (tmp_path / "both.csv").write_text(f"image,patient,Mass\n{mark}1,{mark},1\n{mark}2,{mark},0\n")
        cxrgate("import", "classify", *[tmp_path / "both.csv"] * 2, "--name", name, "--db", db, status=0)
    with duckdb.connect(db) as connection:
        connection.execute("CREATE TABLE mine AS SELECT 'gone' AS run; CREATE VIEW my_view AS FROM mine")
    db.chmod(0o640)
    before = query(db, FIGURES)

    def traces():
        return [path.name for path in folder.rglob("*") if path.is_file() and b"zqzqzqz" in path.read_bytes()]

    with held(db, read_only=True):
        Store(db).write("gone", {"stored_exclusions": [{"case_id": "zqzqzqz3", "reason": "late"}]})
        assert "open in another program" in cxrgate("delete", "gone", "--db", db, status=3).err
    with Store(db).writing("gone"):
        assert "stop it first" in cxrgate("delete", "gone", "--db", db, status=3).err
    cxrgate("delete", "gone", "misspelt", "--db", db, status=2)
    assert traces() == [db.name]
    shutil.copy(db, Store(db).journals / "killed.draft")

    assert cxrgate("delete", "gone", "--db", db, status=0).out == "Deleted gone.\n"
    assert (traces(), db.stat().st_mode & 0o777) == ([], 0o640)
    assert (query(db, "SELECT run FROM runs"), query(db, "FROM my_view")) == ([{"run": "kept"}], [{"run": "gone"}])
    assert query(db, FIGURES) == before != []
    with duckdb.connect(db, read_only=True) as connection:
        tags = connection.execute("SELECT tags FROM duckdb_databases() WHERE NOT internal").fetchone()[0]
    assert tags["storage_version"].startswith("v1.2.0")


def test_deletes_at_once_both_hold_and_a_copy_of_a_copy_is_named(tmp_path, caplog):
    db, both = tmp_path / "results.duckdb", tmp_path / "both.csv"
    both.write_text("image,Mass\na,1\nb,0\n")
    cxrgate("import", "classify", both, both, "--name", "first", "--db", db, status=0)
    with duckdb.connect(db) as connection:
        for run, parent in ("other", None), ("child", "first"), ("grandchild", "child"):
            copy = "INSERT INTO stored_runs SELECT * REPLACE ($1 AS run, $1 AS family, $2 AS parent) FROM stored_runs"
            connection.execute(f"{copy} LIMIT 1", [run, parent])
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(delete_runs, [db, db], [["first"], ["other"]])) == [["first"], ["other"]]
    assert query(db, "SELECT list(run ORDER BY run) AS runs FROM runs") == [{"runs": ["child", "grandchild"]}]
    assert "still hold its cases: child, grandchild." in caplog.text
