"""What a release stored opens, whole, in today's code."""

import json
import shutil

import duckdb
import pytest

from releases import frozen
from releases.models import serving
from support.commands import cxrgate

RELEASES = frozen.every_release()
DB = "results.duckdb"
TASKS = ["chexpercept", "classify", "segment", "questions"]


def each(listed):
    return [pytest.param(release, item, id=f"{release}-{item}") for release in RELEASES for item in listed]


@pytest.fixture(scope="module")
def models():
    with serving() as served:
        yield served


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """For each release, a copy that its tests share, whose stored paths lead to its files."""
    folders = {release: release.unpack(tmp_path_factory.mktemp("study")) for release in RELEASES}
    for folder in folders.values():
        frozen.move_home(folder / DB, folder)
        cxrgate("runs", "--db", folder / DB, status=0)
    return folders


@pytest.fixture
def command(release, studies, tmp_path, monkeypatch):
    """Runs a command in the study's folder, on a copy of the database that is this test's own."""
    monkeypatch.chdir(studies[release])
    shutil.copyfile(DB, tmp_path / DB)
    return lambda text, status=0: cxrgate(*text.split(), "--db", tmp_path / DB, status=status)


@pytest.mark.parametrize(("release", "db"), each([DB, "journalled.duckdb"]))
def test_tables_and_views_give_what_the_release_gave(release, db, tmp_path):
    path = release.unpack(tmp_path) / db
    assert bool(list(tmp_path.glob(f"{db}.journal/*.jsonl"))) == (db != DB)
    ran = cxrgate("runs", "--db", path, status=0)
    assert "damaged" not in ran.err
    assert release.lost(path, release.rows[db]["tables"]) == []
    assert release.lost(path, release.rows[db]["views"]) == []
    assert list(tmp_path.glob(f"{db}.journal/*.jsonl")) == []


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_the_same_commands_resume_the_same_runs(release, command, models, tmp_path):
    calls = {}
    for key, rerun in release.study["reruns"].items():
        models.reset()
        command(rerun["command"], rerun["status"])
        calls[key] = models.calls
    assert calls == {key: rerun["calls"] for key, rerun in release.study["reruns"].items()}
    now = frozen.outcomes(tmp_path / DB)
    for view, was in release.rows["rerun"].items():
        assert frozen.differences(was, now[view], release.changes_of(f"rerun {view}")) == [], view


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_old_runs_are_compared_and_gated_as_before(release, command):
    for text in release.study["comparisons"]:
        assert frozen.differences(release.rows[text], command(text).json(), release.changes_of("compare")) == [], text
    for gate in release.study["gates"]:
        text, changes = gate["command"], release.changes_of(" ".join(gate["command"].split()[:3]))
        ran = command(text, next((change["status"] for change in changes if "status" in change), gate["status"]))
        corrected = [change for change in changes if "status" not in change]
        assert frozen.differences(release.rows[text], json.loads(ran.out), corrected) == [], text


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_old_runs_are_reported(release, command, tmp_path):
    runs = [release.study["reruns"][key]["run"] for key in (*TASKS, "classify_registered")]
    command(f"report {' '.join(runs)} --out {tmp_path / 'report.html'}")
    page = (tmp_path / "report.html").read_text()
    assert [run for run in runs if run not in page] == []


@pytest.mark.parametrize(("release", "key"), each(TASKS))
def test_an_old_run_is_audited_from_its_stored_recipe(release, key, command, models, tmp_path, monkeypatch):
    run = release.study["reruns"][key]["run"]
    monkeypatch.chdir(tmp_path)
    models.reset()
    command(f"audit {run} --probes repeat --sample 6 --seed 1 --no-leakage")
    assert models.calls >= 2  # a rerun that the release stored is enlarged, not asked again
    with duckdb.connect(DB, read_only=True) as connection:
        query = "SELECT completed, failed FROM runs WHERE parent = ? AND probe = 'repeat' AND planned = 6"
        assert connection.execute(query, [run]).fetchall() == [(6, 0)]
        query = "SELECT DISTINCT change FROM audit_metrics WHERE run = ? AND probe = 'repeat' AND change IS NOT NULL"
        assert connection.execute(query, [run]).fetchall() == [(0,)]


@pytest.mark.parametrize(
    ("damage", "part", "named"),
    [
        ("DELETE FROM stored_exclusions", "tables", "stored_exclusions"),
        ("UPDATE stored_overlaps SET dice = dice + 1e-5", "tables", "stored_overlaps"),
        ("INSERT INTO stored_verdicts FROM stored_verdicts LIMIT 1", "tables", "stored_verdicts"),
        ("CREATE OR REPLACE VIEW my_aurocs AS SELECT run, class FROM class_metrics", "views", "my_aurocs"),
    ],
)
def test_damage_is_noticed(damage, part, named, tmp_path):
    release = RELEASES[0]
    db, recorded = release.unpack(tmp_path) / DB, {named: release.rows[DB][part][named]}
    assert release.lost(db, recorded) == []
    with duckdb.connect(db) as connection:
        connection.execute(damage)
    assert release.lost(db, recorded) != []


def test_only_additions_and_listed_corrections_are_allowed():
    was = [{"metric": "dice", "value": 0.5}, {"metric": "hd95", "value": 2.0}]
    added = [row | {"n": 1} for row in [*was, {"metric": "missed", "value": 0.1}]]
    assert frozen.differences(was, added) == []
    assert frozen.differences(was, [*was, was[0]]) == [f"new {was[0]}"]
    correction = [{"where": {"metric": "hd95"}, "columns": ["value"]}]
    assert frozen.differences(was, [was[0], was[1] | {"value": 3.0}], correction) == []
    assert frozen.differences(was, [was[0] | {"value": 0.6}, was[1]], correction) != []
    assert frozen.differences(was, was[:1], correction) != []
