"""examples/plugin, installed with pip beside an unedited cxrgate, used for everything, and uninstalled."""

import json
import shutil
import site
import subprocess
import venv
from pathlib import Path

import duckdb
import numpy as np
import pytest

from support.pictures import png_bytes

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
AGES = [20 + at % 60 for at in range(120)]
RUN = "run", "age", "ages.csv", "--config", "models.yaml", "--model"


class Install:
    """An environment of its own, which also sees everything that this one has."""

    def __init__(self, folder):
        self.folder, self.python = folder, folder / "venv" / "bin" / "python"
        venv.create(folder / "venv", symlinks=True)
        (packages,) = folder.glob("venv/lib/*/site-packages")
        lines = [f"import site; site.addsitedir({path!r})" for path in site.getsitepackages()]
        (packages / "parent.pth").write_text("\n".join(lines))

    def pip(self, *arguments):
        command = [self.python, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]
        subprocess.run(command, check=True)

    def __call__(self, *arguments, status=0):
        ran = subprocess.run(
            [self.python, "-m", "cxrgate", *arguments], cwd=self.folder, capture_output=True, text=True
        )
        assert ran.returncode == status, ran.stderr + ran.stdout
        return ran

    def rows(self, *arguments, status=0):
        return json.loads(self(*arguments, "--format", "json", status=status).stdout)

    def everything(self):
        """Read with plain DuckDB."""
        tables = "stored_ages", "stored_age_scales", "values_age", "case_flow", "verdicts", "audit_findings"
        queries = [f"FROM {name} ORDER BY ALL" for name in tables]
        queries.append("SELECT run, metric, group_value, round(value, 9), round(low, 9) FROM metrics ORDER BY ALL")
        with duckdb.connect(self.folder / "cxrgate.duckdb", read_only=True) as connection:
            rows = (row for query in queries for row in connection.execute(query).fetchall())
            return [row for row in rows if row[0] != "scores"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The model `sound` reads age from brightness within half a year, and `dim` is a fifth too low."""
    cxrgate = Install(folder := tmp_path_factory.mktemp("plugin"))
    cxrgate.pip("install", "--no-index", "--no-build-isolation", shutil.copytree(EXAMPLE, folder / "source"))
    lines = ["image,age,patient,site"]
    for at, age in enumerate(AGES):
        (folder / f"x{at}.png").write_bytes(png_bytes(np.full((8, 8), round(age * 2.55), np.uint8)))
        lines.append(f"x{at}.png,{age},patient{at},{['north', 'south'][at % 2]}")
    (folder / "ages.csv").write_text("\n".join(lines))
    models = {
        name: {"endpoint": "brightness://toy", "model": name, "gain": gain}
        for name, gain in (("sound", 1), ("dim", 0.8))
    }
    (folder / "models.yaml").write_text(json.dumps({"models": models}))
    cxrgate(*RUN, "sound", "--name", "sound")
    for shard in "01":
        cxrgate(*RUN, "dim", "--name", "dim", "--shard", f"{shard}/2", "--db", f"{shard}.duckdb")
    cxrgate("merge", "0.duckdb", "1.duckdb")
    return cxrgate


def test_merged_shards_have_their_metrics_and_their_run_level_table_and_rank_by_direction(installed):
    query = (
        "SELECT run, rank, score, low, high, oldest FROM leaderboard JOIN stored_age_scales USING (run) ORDER BY rank"
    )
    sound, dim = installed.rows("sql", query)
    errors = [abs(round(age * 2.55) * 0.8 / 2.55 - age) for age in AGES]
    assert (sound["run"], dim["rank"], dim["oldest"]) == ("sound", 2, 100)
    assert dim["low"] < dim["score"] == pytest.approx(np.mean(errors))
    assert dim["high"] > dim["score"]


def test_compare_and_gate(installed):
    rows = installed.rows("compare", "sound", "dim")
    (error,) = (row for row in rows if row["metric"] == "age_error" and not row["group_by"])
    assert (error["better"], error["low"] > 5) == ("lower", True)
    rules = "[{metric: within_5_years, every: site, at_least: 0.9}, {metric: age_error, no_worse_than_baseline_by: 1}]"
    (installed.folder / "policy.yaml").write_text(f"require: {rules}")
    passed = installed.rows("gate", "policy.yaml", "sound", "--baseline", "dim")
    assert [(row["result"], row["cases"], row["patients"]) for row in passed] == [("pass", 120, 120)] * 3
    failed = installed.rows("gate", "policy.yaml", "dim", "--baseline", "sound", status=1)
    assert [row["result"] for row in failed] == ["fail"] * 3


def test_audit_and_report(installed):
    findings = {row["probe"]: row for row in installed.rows("audit", "sound", "--probes", "blank", "--no-leakage")}
    assert {probe: row["result"] for probe, row in findings.items()} == {"repeat": "clear", "blank": "clear"}
    assert "share within 5 years changes by -0.8" in findings["blank"]["finding"]
    installed("report", "sound", "dim", "--out", "report.html")
    page = (installed.folder / "report.html").read_text()
    assert all(text in page for text in ("Age estimation", "Mean error in years", "Leaderboard", "uses the picture"))
    assert "patient17" not in page


def test_the_python_api_gains_the_task(installed):
    code = """if True:
        import cxrgate, pyarrow
        ages = pyarrow.table({"image": ["x0.png", "x1.png"], "age": [20, 21]})
        model = cxrgate.Model("toy", endpoint="brightness://toy")
        print(cxrgate.Results("api.duckdb").run_age(ages, model, oldest=90, name="frame"))"""
    printed = subprocess.run([installed.python, "-c", code], cwd=installed.folder, stdout=subprocess.PIPE, check=True)
    assert printed.stdout.decode().strip() == "Run(name='frame', completed=2, failed=0)"


def test_the_database_is_unharmed_once_it_is_uninstalled(installed):
    before = installed.everything()
    installed.pip("uninstall", "--yes", "cxrgate-age")
    assert "age" not in installed("run", "--help").stdout.split()
    (installed.folder / "labels.csv").write_text("image,Mass\na,1\nb,0")
    (installed.folder / "scores.csv").write_text("image,Mass\na,0.9\nb,0.2")
    installed("import", "classify", "labels.csv", "scores.csv", "--name", "scores")
    (installed.folder / "policy.yaml").write_text("require: [{metric: age_error, at_most: 50}]")
    assert "The task age is not installed" in installed("gate", "policy.yaml", "sound", status=2).stderr
    assert "not installed" in installed("merge", "0.duckdb", "1.duckdb", "--db", "again.duckdb", status=2).stderr
    assert installed.everything() == before
    assert not list(installed.folder.rglob("*.damaged"))


def test_the_example_needs_only_the_public_module():
    imports = [line for path in EXAMPLE.rglob("*.py") for line in path.read_text().splitlines() if "import " in line]
    ours = {line.split()[1] for line in imports if line.startswith(("from cxrgate", "import cxrgate"))}
    assert ours == {"cxrgate.plugin", "cxrgate_age.task"}
