"""Gates on three real models' predictions for the NIH test set."""

import subprocess
import sys

import pytest

from cxrgate.decide.gate import gate
from cxrgate.decide.policy import load_policy


@pytest.fixture(scope="module")
def db(shared, tmp_path_factory):
    data, db = shared / "data" / "nih-predictions", tmp_path_factory.mktemp("decisions") / "nih.duckdb"
    for model in "chexnet", "fork-b":
        files = data / "Data_Entry_2017_v2020.csv.gz", data / f"{model}.csv.gz"
        command = [sys.executable, "-m", "cxrgate", "import", "classify", *files, "--name", model, "--db", db]
        subprocess.run(command, check=True, capture_output=True)
    return db


def policy(folder, rule):
    (folder / "policy.yaml").write_text(f"require: [{rule}]")
    return load_policy(folder / "policy.yaml")


def test_chexnet_is_no_worse_than_its_fork_and_the_fork_is_worse(db, tmp_path):
    no_worse = policy(tmp_path, "{metric: map, no_worse_than_baseline_by: 0.01}")
    better, worse = gate(db, no_worse, "chexnet", "fork-b"), gate(db, no_worse, "fork-b", "chexnet")
    assert (better.exit_status, worse.exit_status) == (0, 1)
    assert better.rules[0].value == pytest.approx(0.259346 - 0.191192, abs=1e-6)
    assert better.outside_predictions == 112_120 - 22_433


def test_the_same_predictions_again_are_no_worse(db, tmp_path):
    assert (
        gate(db, policy(tmp_path, "{metric: map, no_worse_than_baseline_by: 0.01}"), "chexnet", "chexnet").result
        == "pass"
    )


def test_42_hernias_cannot_show_an_auroc_of_090(db, tmp_path):
    verdict = gate(db, policy(tmp_path, "{metric: auroc, class: Hernia, at_least: 0.90}"), "chexnet")
    (rule,) = verdict.rules
    assert (verdict.exit_status, round(rule.value, 3)) == (3, 0.918)
    assert rule.low < 0.9 < rule.high
    assert rule.more_cases > 22_433
