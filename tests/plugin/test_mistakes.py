"""A plug-in's author can slip. No slip may give a pass, or harm another task."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

from cxrgate.errors import InputError
from cxrgate.options import RunOptions, build
from cxrgate.plugin import Command, Metric, Option, Task, TaskOptions
from cxrgate.task.class_option import as_classes
from cxrgate.task.registry import _checked
from support.servers import ROOT

TASK = """
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cxrgate.plugin import Case, CaseFailedError, Command, Import, Metric, Option, Task, TaskOptions


@dataclass(frozen=True)
class Options(TaskOptions):
    slip: Annotated[str, Option("")]


class Sides(Import):
    model = "toy"

    def __init__(self, options):
        self.slip, self.settings = options.slip, {"slip": options.slip}
        self.cases = [Case(id=str(n % 150 if self.slip == "repeat" else n), truth_sha256="") for n in range(200)]

    def result_of(self, case):
        if int(case.id) < 50 and self.slip == "fail":
            raise CaseFailedError("too hard.")
        if int(case.id) < 50 and self.slip == "no_row":
            return {}
        row = {"hit": 1, "better": "high" if self.slip == "direction" else "higher"}
        row["metric"] = "hti" if self.slip == "headline" else "hit"
        row |= {"hti": 1} if self.slip == "column" else {}
        return {"stored_sdies" if self.slip == "table" else "stored_sides": [row]}


TASK = Task(name="sides", title="Sides", folder=Path(__file__).parent, import_=Command("", Options, Sides),
            metrics=[Metric("hit", "Right side")])
"""
PACKAGE = {
    "sides-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: sides\nVersion: 1\n",
    "sides-1.dist-info/entry_points.txt": "[cxrgate.tasks]\nsides = sides:TASK\n",
    "sides/__init__.py": TASK,
    "sides/sql/tables/stored_sides.sql": """-- Key: run, case_id
        CREATE TABLE IF NOT EXISTS stored_sides (run TEXT, case_id TEXT, metric TEXT, hit DOUBLE, better TEXT);""",
    "sides/sql/views/values_sides.sql": """CREATE OR REPLACE VIEW values_sides AS
        SELECT run, case_id, metric, hit AS value, better, true AS is_share FROM stored_sides;""",
    "policy.yaml": "require: [{metric: hit, at_least: 0.9}]",
}
SCRIPT = """
import json
from support.commands import cxrgate

found = {}
for slip in "none", "fail", "no_row", "repeat", "direction", "headline", "table", "column":
    imported = cxrgate("import", "sides", slip, "--name", slip, "--db", "sides.duckdb", status=None)
    gated = cxrgate("gate", "policy.yaml", slip, "--db", "sides.duckdb", status=None)
    found[slip] = [imported.status, " ".join((imported.out + imported.err).split()), gated.status]
query = "SELECT run FROM leaderboard WHERE rank IS NOT NULL AND run IN ('none', 'fail', 'no_row')"
print(json.dumps(found | {"ranked": json.loads(cxrgate("sql", query, "--db", "sides.duckdb", "--format", "json").out)}))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    for name, text in PACKAGE.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    paths = os.pathsep.join([str(site), str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=site, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_only_the_run_with_no_slip_passes_and_is_ranked(outcomes):
    assert (outcomes["none"][0], outcomes["none"][2]) == (0, 0)
    assert outcomes["ranked"] == [{"run": "none"}]


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ("fail", "50 of 200 cases failed"),
        ("no_row", "has no row for 50 cases, such as 0"),
        ("repeat", "The case 0 is listed more than once"),
        ("direction", "gives hit `better` = 'high'"),
        ("headline", "gives its headline metric, hit"),
        ("table", "no installed task has a table stored_sdies"),
        ("column", "stored_sides has no column hti"),
    ],
)
def test_a_slip_is_named_and_does_not_pass(outcomes, slip, message):
    _, printed, verdict = outcomes[slip]
    assert message in printed
    assert verdict != 0


def test_an_option_may_not_have_a_shared_one_s_name():
    @dataclass(frozen=True, kw_only=True)
    class Options(TaskOptions):
        limit: Annotated[float, Option("")] = 5

    task = Task(name="toy", title="", folder=Path(), metrics=[Metric("hit", "")], run=Command("", Options, "x:y"))
    with pytest.raises(ValueError, match="its option --limit has the name of one that cxrgate adds"):
        _checked("toy", task)


def test_python_values_become_what_the_command_line_gives():
    @dataclass(frozen=True, kw_only=True)
    class Options:
        margin: Annotated[float, Option("")]
        classes: Annotated[object, Option("", convert=as_classes)]

    for names in np.array(["Edema", "Mass"]), dict.fromkeys(["Edema", "Mass"]).keys(), iter(["Edema", "Mass"]):
        options = build(Options, {"margin": 5, "classes": names})
        assert (repr(options.margin), options.classes) == ("5.0", as_classes("Edema,Mass"))
    options = build(RunOptions, {"limit": np.int64(3), "fresh": 1, "group_by": (name for name in "ab")})
    assert (repr(options.limit), repr(options.fresh), options.group_by) == ("3", "True", ("a", "b"))


@pytest.mark.parametrize(("name", "value"), [("limit", "10"), ("limit", 2.5), ("fresh", "False"), ("name", ["a"])])
def test_a_value_of_another_type_is_refused(name, value):
    with pytest.raises(InputError, match=f"{name} takes"):
        build(RunOptions, {name: value})
