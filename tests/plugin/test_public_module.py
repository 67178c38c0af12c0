"""`cxrgate.plugin`, and a statistic that is added through it."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from cxrgate import plugin
from cxrgate.decide.gate import decide
from cxrgate.decide.policy import load_policy
from cxrgate.stats import results
from cxrgate.stats.cases import Cases, MetricKey
from support.scored import add_classification, empty_database, noisy_scores, paired_differences

ROOT = Path(__file__).parents[2]


def test_every_name_is_there_and_documented():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "architecture.md").read_text().split("## Plug-ins")[1]))
    assert [name for name in plugin.__all__ if getattr(plugin, name) is None or name not in documented] == []


def test_help_imports_no_heavy_library():
    code = """if True:
        import atexit, sys
        from cxrgate.cli.main import main
        atexit.register(lambda: print(*sys.modules))
        sys.argv[1:] = ["--help"]
        main()"""
    loaded = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    assert not {"numpy", "duckdb", "pyarrow", "pydantic", "grpc", "rich"} & set(loaded)


def test_no_code_outside_a_task_s_folder_branches_on_its_name():
    package, names = ROOT / "evaluator" / "cxrgate", "chexpercept|classify|detect|segment|questions|report-generation"
    branch = re.compile(
        rf"""task\W{{0,3}}\s*(==?|!=|<>|(not )?in)\s*[(\[]?["']({names})["']|["']({names})["']\s*(:|in )""", re.I
    )
    assert branch.search('if row["task"] == "segment":')
    files = [path for suffix in ("py", "sql", "html") for path in package.rglob(f"*.{suffix}")]
    assert [
        str(path) for path in files if package / "tasks" not in path.parents and branch.search(path.read_text())
    ] == []
    assert len(list(package.glob("*.py"))) <= 10


class Kappa(plugin.WeightedStatistic):
    task, metric, better, bounds = "classify", "kappa", "higher", (-1, 1)
    query = "SELECT case_id, label, (score >= 0.5)::INTEGER AS called FROM scores WHERE run = $run"

    @staticmethod
    def compute(columns, weights):
        label, called, same = (
            values @ weights / weights.sum(axis=0)
            for values in (columns["label"], columns["called"], columns["label"] == columns["called"])
        )
        chance = label * called + (1 - label) * (1 - called)
        return (same - chance) / (1 - chance)


def test_a_weighted_statistic_gets_intervals_paired_differences_and_verdicts(monkeypatch):
    ours = results._installed()
    monkeypatch.setattr(results, "_installed", lambda: [*ours, Kappa])
    labels = (np.random.default_rng(0).random((400, 1)) < 0.4) * 1.0
    scores = {"good": noisy_scores(labels, 2.5), "poor": noisy_scores(labels, 1), "repeated": noisy_scores(labels, 2.5)}
    kappas = {run: cohen_kappa_score(labels, own >= 0.5) for run, own in scores.items()}
    connection = empty_database()
    for run, own in scores.items():
        patients = (lambda at: {"patient": f"p{at // 40}"}) if run == "repeated" else None
        add_classification(connection, run, labels, own, facts=patients)
    connection.execute("CREATE TABLE figures_kappa (run VARCHAR, metric VARCHAR, better VARCHAR, value DOUBLE)")
    (sql,) = connection.execute("SELECT sql FROM duckdb_views() WHERE view_name = 'all_figures'").fetchone()
    connection.execute(sql.replace("all_figures", "other_figures", 1))
    connection.execute("CREATE OR REPLACE VIEW all_figures AS FROM other_figures UNION ALL BY NAME FROM figures_kappa")
    connection.executemany("INSERT INTO figures_kappa VALUES (?, 'kappa', 'higher', ?)", list(kappas.items()))

    query = "SELECT run, low, high FROM metrics WHERE metric = 'kappa'"
    intervals = {run: (low, high) for run, low, high in connection.execute(query).fetchall()}
    # Fleiss's standard error of kappa is about 0.035 here.
    assert intervals["good"] == pytest.approx((kappas["good"] - 0.07, kappas["good"] + 0.07), abs=0.02)
    assert intervals["repeated"][0] < intervals["good"][0] - 0.1
    (change,) = (each for each in paired_differences(connection, "good", "poor") if each.key.metric == "kappa")
    assert change.low < change.difference == pytest.approx(kappas["poor"] - kappas["good"])
    policy = load_policy(
        {"require": [{"metric": "kappa", "at_least": 0.5}, {"metric": "kappa", "no_worse_than_baseline_by": 0.05}]}
    )
    assert [rule.result for rule in decide(connection, policy, "good", "poor").rules] == ["pass", "pass"]
    assert [rule.result for rule in decide(connection, policy, "poor", "good").rules] == ["fail", "fail"]
    strata = Kappa.read(Cases(connection, "good"), "good").strata(MetricKey("kappa"))
    assert [stratum.members.sum() for stratum in strata] == [400, labels.sum(), 400 - labels.sum()]
