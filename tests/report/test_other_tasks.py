"""A task from another package, found by its entry point: first with no report folder, and then with a careless one."""

import json
import os
import re
import subprocess
import sys

import pytest

from support.commands import cxrgate
from support.reporting import read_page
from support.servers import ROOT

TASK = """
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cxrgate.options import Option, TaskOptions
from cxrgate.task.benchmark import Case, Import
from cxrgate.task.definition import Auditing, Command, Metric, Task


@dataclass(frozen=True)
class TipOptions(TaskOptions):
    offset: Annotated[int, Option("How far off the best tip is.", "MM")]


class Tips(Import):
    model = "toy"

    def __init__(self, options):
        self.offset, self.settings = options.offset, {"predictions": str(options.offset)}
        self.cases = [
            Case(id=f"zqcase{n}", patient=str(7654300 + n), site=["north", "south"][n % 2], truth_sha256="",
                 images=(f"/zqfolder/{n}.png",))
            for n in range(40)
        ]

    def result_of(self, case):
        return {"stored_tips": [{"error": self.offset + int(case.patient) % 4}]}


TASK = Task(
    name="tube-tip",
    title="Tips of tubes",
    folder=Path(__file__).parent,
    import_=Command("Score tips.", TipOptions, Tips),
    metrics=(Metric("error_mm", "Error in mm", from_0_to_1=False), Metric("near", "Within 5 mm", percent=True)),
    auditing=Auditing(metrics=("near",)),
)
"""
PACKAGE = {
    "tips-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tips\nVersion: 1\n",
    "tips-1.dist-info/entry_points.txt": "[cxrgate.tasks]\ntube-tip = tips:TASK\n",
    "tips/__init__.py": TASK,
    "tips/sql/tables/stored_tips.sql": """-- Key: run, case_id
        CREATE TABLE IF NOT EXISTS stored_tips (run VARCHAR NOT NULL, case_id VARCHAR NOT NULL, error DOUBLE);""",
    "tips/sql/views/values_tips.sql": """CREATE OR REPLACE VIEW values_tips AS
        SELECT run, case_id, unnest(['error_mm', 'near', 'near']) AS metric, unnest([NULL, NULL, 'ETT']) AS class,
            unnest([error, (error <= 5)::DOUBLE, 1]) AS value, unnest(['lower', 'higher', 'higher']) AS better,
            unnest([false, true, true]) AS is_share, unnest([100, 1, 1])::DOUBLE AS ceiling
        FROM stored_tips;""",
    # It has the name of a shared query, which it must not replace.
    "careless/audit.sql": """-- Safe: error
-- Free text: remark, code
-- Images: images
SELECT
    error, 'like ' || case_id AS remark, patient::BIGINT AS code, images,
    case_id AS title, patient::BIGINT AS n, patient::DOUBLE AS value, DATE '1961-02-03' AS day, [case_id] AS kinds,
    MAP {case_id: patient} AS settings, {'inner': [{'note': case_id}]} AS detail, 1 AS "zqcase0"
FROM stored_tips JOIN stored_cases USING (run, case_id)
WHERE run = $run
ORDER BY case_id LIMIT 1""",
    "careless/section.html": """{% import "parts.html" as parts %}{% import "evidence.html" as evidence %}
        {% set row = query("audit", run.run).rows[0] %}
        {% call parts.figure("Careless", task.in_words("ett"), []) %}
        {{ row.error | number }}; {{ row.remark }}; {{ row.code }}; {{ row.title }}; {{ row.n | whole }};
        {{ row.value | number }}; {{ row.day }}; {{ row.kinds | join }}; {{ row.settings | join }};
        {{ row.detail.inner[0].note }}; {{ row.images[0] }}
        {% endcall %}
        <p>{{ row }} {{ run }} {% for name in row %}{{ name }} {% endfor %}</p>
        {{ evidence.subgroups(run, "near") }}""",
    "careless/words.yaml": "names: {ett: Endotracheal tube}\nglossary: {Carina: Where the <trachea> divides.}",
    "policy.yaml": "require: [{metric: error_mm, at_most: 6}]",
}
SCRIPT = """
import json
from pathlib import Path
import duckdb
from support.commands import cxrgate

def command(*arguments, status=0):
    return cxrgate(*arguments, "--db", "tips.duckdb", status=status)

command("import", "tube-tip", 5, "--name", "far")
command("import", "tube-tip", 3, "--name", "close")
command("compare", "far", "close")
command("gate", "policy.yaml", "close", status=None)
with duckdb.connect("tips.duckdb") as connection:
    connection.execute('''
        INSERT INTO stored_audit_findings VALUES ('close', 'blank', 1, 'clear', 'It fell.', 40, NULL, now(), 40);
        INSERT INTO stored_audit_metrics
        VALUES ('close', 'blank', 'near', 'x', 40, 40, 1, 0.75, 0.25, -0.5, -0.6, -0.4, NULL)
    ''')
command("report", "far", "close", "--out", "plain.html")
Path("careless").rename("tips/report")
command("report", "close", "--out", "careless.html", "--with-images")
command("report", "close", "--out", "open.html", "--with-case-ids")
errors = []
for file, text in [("section.html", '{{ query("audit", run.run).rows[0].n > 5 }}'), ("words.yaml", "terms: {}")]:
    Path("tips/report", file).write_text(text)
    errors.append(command("report", "close", "--out", "broken.html", status=2).err)
Path("errors.json").write_text(json.dumps(errors))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tips")
    for name, text in PACKAGE.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    path = os.pathsep.join(filter(None, [str(folder), str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=folder, env=os.environ | {"PYTHONPATH": path}, check=True)
    return folder


@pytest.fixture(scope="module")
def plain(folder):
    return read_page(folder / "plain.html")


def test_a_task_with_no_report_folder_shows_its_metrics_and_subgroups(plain):
    section = plain.by_id("run-2")
    error, near = (tile.text for tile in section.figure("How well").all(kind="tiles")[0].all("div"))
    assert re.fullmatch(r"Error in mm 4\.500 [34]\.\d+ to \d+\.\d+ lower is better 40 cases, coverage 100%", error)
    assert near.startswith("Within 5 mm 75.0% 59.8% to 85.8% higher is better")
    assert section.figure("Within 5 mm in detail").rows()[0].startswith("ETT 100%")
    subgroups = section.figure("Does it hold up")
    assert [row[:11] for row in subgroups.rows()[2:]] == ["north 4.000", "south 5.000"]
    assert "lies to its right is served worse" in subgroups.text


def test_a_headline_that_is_better_when_lower_ranks_the_lowest_first(plain):
    board = plain.by_id("leaderboard")
    assert [row.split()[:3] for row in board.rows()] == [["1", "close", "4.500"], ["2", "far", "6.500"]]
    assert "Tips of tubes" in board.text
    assert "Error in mm (lower is better)" in board.text


def test_its_criteria_comparisons_and_audit_use_its_titles(plain):
    assert "Error in mm at most 6" in plain.by_id("verdict-2").text
    near, error = plain.figure("How does it differ from far").all("table")
    assert near.rows()[0].startswith("Within 5 mm 0.250 → 0.750; higher is better +0.500")
    assert error.rows()[0].startswith("Error in mm 6.500 → 4.500; lower is better −2.000")
    audit = plain.figure("Audit: what each change")
    assert "Within 5 mm" in audit.text
    assert audit.rows()[0].startswith("Blank image −0.500 −0.600 to −0.400")


def test_ids_under_innocent_names_are_hidden(folder):
    page = read_page(folder / "careless.html")
    assert f"Endotracheal tube 3.000; like {'; '.join(['[hidden]'] * 10)} " in page.figure("Careless").text
    assert not re.search("zqcase|zqfolder|7,?654,?3|1961", page.text)


def test_with_case_ids_every_column_is_shown(folder):
    text = read_page(folder / "open.html").figure("Careless").text
    assert "like zqcase0; 7654300; zqcase0; 7,654,300; 7,654,300.000; 1961-02-03; zqcase0; zqcase0; zqcase0;" in text
    assert "/zqfolder/0.png" in text


def test_a_section_of_its_own_stands_beside_the_shared_figures(folder):
    page = read_page(folder / "careless.html")
    assert page.figure("Does it hold up").rows()[0].startswith("All cases 75.0%")
    assert page.figure("Audit: can").rows() == ["Clear It fell. 40"]
    assert "Carina Where the <trachea> divides." in page.by_id("terms").text


def test_a_mistake_in_the_folder_names_the_file_and_the_fix(folder):
    template, words = (" ".join(each.split()) for each in json.loads((folder / "errors.json").read_text()))
    assert "section.html" in template
    assert "must be declared in a `-- Safe:` line" in template
    assert "words.yaml may hold only `names` and `glossary`" in words
    assert not (folder / "broken.html").exists()


def test_a_run_whose_task_is_not_installed_is_refused(folder):
    ran = cxrgate("report", "close", "--out", folder / "none.html", "--db", folder / "tips.duckdb", status=2)
    assert "The task tube-tip is not installed" in ran.err
