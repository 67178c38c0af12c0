"""Installs with different tasks share one file. Each is a process, whose tasks are found by real entry points."""

import json
import os
import shutil
import subprocess
import sys

import duckdb
import pytest

from cxrgate.errors import InputError
from cxrgate.store import Store, schema
from support.commands import cxrgate, query

TASK = """
from pathlib import Path
from cxrgate.plugin import Command, Metric, Task, TaskOptions
TASK = Task(name="{0}", title="Toy", folder=Path(__file__).parent, metrics=[Metric("hit", "Hit")],
            import_=Command("Toy.", TaskOptions, "nowhere:Nothing"))
"""
TABLE = "-- Key: run, case_id\nCREATE TABLE IF NOT EXISTS {} (run VARCHAR, case_id VARCHAR, hit INTEGER);"
VALUES = "SELECT run, case_id, 'hit' AS metric, same(hit) AS value, 'higher' AS better, true AS is_share"
TOY = {
    "tables/stored_hits": TABLE.format("stored_hits"),
    "macros/same": "CREATE OR REPLACE MACRO same(x) AS x;",
    "views/values_toy": f"CREATE OR REPLACE VIEW values_toy AS {VALUES} FROM stored_hits;",
    # It has no filter on the task, and must still say nothing of another task's runs.
    "views/labels_toy": "create view labels_toy as select run, case_id, 1 as label from listed_cases;",
}
PRELUDE = """
import json, sys
from cxrgate.errors import InputError
from cxrgate.store import Journal, Store, fetch, find_run, schema
store = Store(sys.argv[1])
def write(journal, task, **tables):
    row = dict(family="x", task=task, model="m", origin="import", data_sha256="", total_cases=2, listed=2,
               settings={}, model_settings={}, assumed=[], subgroups=[], notes=[], tags={}, recipe={}, software={},
               unpredicted=0, started_at="2026-01-01T00:00:00")
    cases = [{"case_id": case, "attributes": {}, "images": []} for case in "ab"]
    journal.write({"stored_runs": [row], "stored_cases": cases})
    journal.write({"stored_results": [{"case_id": case, "completed": True} for case in "ab"], **tables})
HITS = [{"case_id": "a", "hit": 1}, {"case_id": "b", "hit": 0}]
"""
WRITE = "with store.writing('t', 'toy') as journal: write(journal, 'toy', stored_hits=HITS)\n"
FAULTS = "with store.reading() as connection: print(json.dumps(schema.task_faults(connection)))\n"
SHOWN = """
    SELECT metrics.value, score, positives.positives FROM metrics JOIN leaderboard USING (run, metric)
    JOIN case_flow AS positives USING (run) WHERE run = 't'"""


def add_task(site, name, files):
    (site / f"{name}-1.dist-info").mkdir(parents=True, exist_ok=True)
    (site / f"{name}-1.dist-info/METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (site / f"{name}-1.dist-info/entry_points.txt").write_text(f"[cxrgate.tasks]\n{name} = task_{name}:TASK\n")
    for file, text in {"../__init__.py": TASK.format(name), **{f"{f}.sql": text for f, text in files.items()}}.items():
        path = (site / f"task_{name}" / "sql" / file).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return site


def within(site, db, code):
    path = os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = [sys.executable, "-c", PRELUDE + code, db]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout or "null")


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return add_task(tmp_path_factory.mktemp("site"), "toy", TOY)


@pytest.fixture(scope="module")
def written(toy, tmp_path_factory):
    db = tmp_path_factory.mktemp("written") / "results.duckdb"
    within(toy, db, WRITE + "with store.writing('q') as journal: write(journal, 'questions')")
    return db


@pytest.fixture
def db(written, tmp_path):
    (tmp_path / "results.duckdb.journal").mkdir()
    return shutil.copy(written, tmp_path / "results.duckdb")


def assert_toy_is_shown(db):
    assert query(db, SHOWN) == [{"value": 0.5, "score": 0.5, "positives": 2}]


def test_an_install_without_a_task_shows_its_runs_and_does_not_write(db):
    before = db.read_bytes()
    assert_toy_is_shown(db)
    assert query(db, "SELECT DISTINCT run FROM case_labels") == [{"run": "t"}]
    assert db.read_bytes() == before


def test_an_upgrade_keeps_an_absent_tasks_views(db, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "UPDATE stored_runs SET model = 'new'"])
    assert_toy_is_shown(db)
    assert query(db, "SELECT DISTINCT model FROM runs") == [{"model": "new"}]


def test_an_absent_tasks_view_that_an_upgrade_breaks_is_kept_and_spoils_nothing(db, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "DROP MACRO same"])
    assert query(db, "SELECT DISTINCT metric FROM metrics") == [{"metric": "coverage"}]
    assert query(db, "SELECT view_name FROM duckdb_views() WHERE view_name = 'values_toy'")


def test_a_new_shared_view_moves_an_analysts_aside(tmp_path, caplog):
    store = Store(tmp_path / "results.duckdb")
    store.create()
    with duckdb.connect(store.path) as connection:
        connection.execute("CREATE OR REPLACE VIEW exclusions AS SELECT 7 AS mine")
        connection.execute("""UPDATE stored_meta SET value = replace(value, '"exclusions":', '"older":')""")
        connection.execute("UPDATE stored_meta SET value = 'older' WHERE key = 'sql_sha256'")
    assert query(store.path, "FROM exclusions_1") == [{"mine": 7}]
    assert query(store.path, "SELECT reason FROM exclusions") == []
    assert "renamed exclusions_1" in caplog.text


def test_the_journal_of_an_absent_task_waits_whole_and_holds_up_no_other(db, toy, caplog):
    leave = "journal = Journal(store.journals, 'late'); write(journal, 'toy', stored_hits=HITS); journal.close()"
    within(toy, db, leave)
    store = Store(db)
    (journal,) = store.journals.glob("*.jsonl")
    store.write("q", {"stored_exclusions": [{"case_id": "c", "reason": "why"}]})
    before = db.read_bytes()
    assert query(db, "SELECT run, excluded FROM runs ORDER BY run") == [
        {"run": "q", "excluded": 1},
        {"run": "t", "excluded": 0},
    ]
    assert cxrgate("runs", "--db", db, status=0).err == ""
    with pytest.raises(InputError, match="lacks the run's task"), store.writing("late"):
        pass
    assert (db.read_bytes(), caplog.records, list(store.journals.glob("*.jsonl"))) == (before, [], [journal])
    assert within(toy, db, FAULTS) == {}
    assert query(db, "SELECT value FROM metrics WHERE run = 'late' AND metric = 'hit'") == [{"value": 0.5}]
    assert not journal.exists()


def test_a_task_adds_a_column_and_its_older_version_leaves_such_rows_waiting(db, toy, tmp_path):
    wider = TOY["tables/stored_hits"].replace("hit INTEGER", "hit INTEGER, note VARCHAR")
    site = add_task(tmp_path / "site", "toy", TOY | {"tables/stored_hits": wider})
    refused = "with store.reading() as c:\n try: find_run(c, 't')\n except InputError as e: print(json.dumps(str(e)))"
    assert "stored_hits has no column note" in within(site, db, refused)
    assert_toy_is_shown(db)
    alter = "\nALTER TABLE stored_hits ADD COLUMN IF NOT EXISTS note VARCHAR;"
    add_task(site, "toy", {"tables/stored_hits": TOY["tables/stored_hits"] + alter})
    leave = "j = Journal(store.journals, 'late'); write(j, 'toy', stored_hits=[HITS[0] | {'note': 'new'}]); j.close()"
    within(site, db, leave)
    assert within(toy, db, FAULTS) == {}
    assert query(db, "FROM runs WHERE run = 'late'") == []
    assert within(site, db, FAULTS) == {}
    assert query(db, "SELECT run, note FROM stored_hits WHERE hit = 1 ORDER BY run") == [
        {"run": "late", "note": "new"},
        {"run": "t", "note": None},
    ]


def view(name, body):
    return {f"views/{name}": f"CREATE OR REPLACE VIEW {name} AS {body};"}


def test_faulty_tasks_are_refused_and_replace_nothing_and_stop_no_other(db, toy, tmp_path):
    faulty = {
        "analyst": (view("mine", "SELECT 1"), "mine is taken by something that cxrgate did not make"),
        "builtin": ({"macros/m": "CREATE OR REPLACE MACRO avg(x) AS 1;"}, "avg is taken by DuckDB"),
        "circle": (view("values_circle", "SELECT * FROM metrics"), "views read each other"),
        "core": ({"tables/stored_cases": TABLE.format("stored_cases")}, "stored_cases is taken by cxrgate"),
        "lacking": (view("values_lacking", "SELECT run FROM stored_runs"), "needs a column named case_id"),
        "misnamed": ({"views/its_own": "CREATE OR REPLACE VIEW runs AS SELECT 1;"}, "statement of its_own.sql"),
        "ours": (view("class_metrics", "SELECT 1"), "class_metrics is taken by the task classify"),
        "syntax": (view("oops", "SELEKT 1"), "oops.sql"),
        "theirs": (view("values_toy", "SELECT 1"), "values_toy is taken by the task toy"),
        "unbound": (view("lost", "SELECT nothing FROM stored_runs"), "the view lost"),
    }
    site = add_task(tmp_path / "site", "sound", view("sound_runs", "SELECT run FROM runs"))
    for name, (files, _) in faulty.items():
        add_task(site, name, files)
    with duckdb.connect(db) as connection:
        connection.execute("CREATE VIEW mine AS SELECT 7 AS mine")
    refuse = "try: store.writing('u', 'unbound').__enter__()\nexcept InputError: pass\nelse: sys.exit('not refused')\n"
    faults = within(site, db, refuse + FAULTS)
    assert faults.keys() == faulty.keys()
    for name, (_, reason) in faulty.items():
        assert f"The task {name} cannot be used" in faults[name]
        assert reason in faults[name]
    assert_toy_is_shown(db)
    assert query(db, "SELECT mine, count(*) AS n FROM mine, sound_runs GROUP BY mine") == [{"mine": 7, "n": 2}]
    before = db.read_bytes()
    assert (within(toy, db, FAULTS), within(site, db, FAULTS)) == ({}, faults)
    assert db.read_bytes() == before
