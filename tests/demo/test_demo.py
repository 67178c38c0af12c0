"""The demo from end to end, and the docs' commands and SQL on the database that it leaves."""

import contextlib
import re
import shlex
import shutil
from pathlib import Path

import duckdb
import pytest

from support.commands import cxrgate, query

DOCS = Path(__file__).parents[2] / "docs"
SQL_PAGE = (DOCS / "sql.md").read_text()


def code_blocks(page, *languages):
    return re.findall(rf"```({'|'.join(languages)})\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with contextlib.chdir(folder):
        return folder / "cxrgate.duckdb", cxrgate("demo", status=0)


def test_the_demo_says_it_is_synthetic_and_shows_a_gate_an_audit_and_a_report(demo):
    db, ran = demo
    assert ran.out.startswith("Everything here is synthetic")
    assert ran.err == ""
    assert query(db, "SELECT DISTINCT status FROM runs") == [{"status": "complete"}]
    assert query(db, "SELECT verdict, registered FROM verdicts") == [{"verdict": "fail", "registered": True}]
    blank = query(db, "SELECT run, result FROM audit_findings WHERE probe = 'blank' ORDER BY run")
    assert [row["result"] for row in blank] == ["clear", "flagged"]
    assert "ignores the picture" in ran.out
    assert "synthetic" in (db.parent / "cxrgate-demo" / "report.html").read_text()


def test_the_demo_shows_a_model_that_flags_the_right_images_for_the_wrong_place(demo):
    sound, mirrored = query(demo[0], "FROM froc_metrics ORDER BY run")
    assert sound["auroc"] == mirrored["auroc"] > 0.8
    assert mirrored["cpm_high"] < sound["cpm_low"]
    assert mirrored["on_lesion"] < sound["on_lesion"] / 3
    assert "demo-detect-mirrored" in demo[1].out


def test_the_query_that_it_suggests_runs(demo):
    db, ran = demo
    arguments = shlex.split(re.search(r"cxrgate (sql .*)", ran.out)[1])
    assert "Cardiomegaly" in cxrgate(*arguments, "--db", db, status=0).out


def test_the_demo_leaves_a_folder_of_other_things_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "--out" in cxrgate("demo", "--out", tmp_path, "--db", tmp_path / "db", status=2).err
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize("recipe", re.findall(r"```sql\n(.*?)```", SQL_PAGE, re.DOTALL), ids=lambda sql: sql[7:40])
def test_each_recipe_gives_rows_in_plain_duckdb(demo, recipe):
    with duckdb.connect(demo[0], read_only=True) as plain:
        assert plain.execute(recipe).fetchall()


@pytest.mark.parametrize("page", ["getting-started.md", "guide-analyst.md"])
def test_a_reader_can_follow_the_page_from_top_to_bottom(demo, page, tmp_path, monkeypatch):
    """On a copy, since the steps store runs and verdicts. Steps that install, or need a model server, are left out."""
    shutil.copytree(demo[0].parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    steps = 0
    for language, code in code_blocks(page, "sh", "sql"):
        if language == "sql":
            with duckdb.connect("cxrgate.duckdb", read_only=True) as plain:
                assert plain.execute(code).fetchall(), code
            steps += 1
        elif "pip install" not in code and "--endpoint" not in code:
            for line in code.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "cxrgate"
                stated = re.search(r"# exits (\d)", line)
                cxrgate(*arguments, status=int(stated[1]) if stated else 0)
                steps += 1
    assert steps >= 8


FIXED_COLUMNS = {
    "runs": "run task model planned completed failed",
    "cases": "run case_id patient site attributes",
    "responses": "run case_id step outcome reply answer answer_text correct latency_ms",
    "scores": "run case_id class label score",
    "metrics": "run metric class group_by group_value n value low high",
    "stage_metrics": "run path stage n end_to_end oracle_passed",
    "depth_metrics": "run path n depth",
    "step_metrics": "run step n accuracy",
    "level_metrics": "run level n end_to_end oracle_passed",
    "class_metrics": "run class band n positives ap auroc f1 ece",
    "longtail_metrics": "run band classes map mauroc mf1 mece",
    "segmentation_metrics": "run site n dice iou catastrophic",
    "audit_metrics": "run probe metric change low high",
}


def test_each_documented_view_is_there_with_its_fixed_columns_even_when_attached(demo):
    documented = {
        name for row in re.findall(r"^\|[^|]*\| (`[^|]*)\|", SQL_PAGE, re.M) for name in re.findall(r"\w+", row)
    }
    assert documented > FIXED_COLUMNS.keys()
    with duckdb.connect() as plain:
        plain.execute(f"ATTACH '{demo[0]}' AS other (READ_ONLY)")
        for view in documented:
            assert set(FIXED_COLUMNS.get(view, "run" if "by_tag" not in view else "").split()) <= set(
                plain.sql(f"FROM other.{view}").columns
            )
