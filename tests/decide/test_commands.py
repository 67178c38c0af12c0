"""From files to a stored verdict, through the command line."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from cxrgate.cli.main import main
from cxrgate.decide.compare import compare
from cxrgate.stats.cases import MetricKey
from cxrgate.stats.paired import Difference
from support.scored import noisy_scores

LABELS = (np.arange(400) % 4 == 0).astype(int)
GOOD, POOR = noisy_scores(LABELS, 3), noisy_scores(LABELS, 0.5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("decide")


@pytest.fixture
def cxrgate(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def cxrgate(line, *more, status=0):
        monkeypatch.setattr(sys, "argv", ["cxrgate", *line.split(), *more, "--format", "json"])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return json.loads(out) if out else err

    return cxrgate


@pytest.fixture
def imported(folder, cxrgate):
    if not (folder / "labels.csv").exists():
        rows = (f"img{at},p{at // 2},{label}\n" for at, label in enumerate(LABELS))
        (folder / "labels.csv").write_text("image,patient,Mass\n" + "".join(rows))
        for name, scores, places in (
            ("good", GOOD, range(200)),
            ("poor", POOR, range(200)),
            ("tuning", GOOD, range(200, 400)),
        ):
            (folder / f"{name}.csv").write_text("image,Mass\n" + "".join(f"img{at},{scores[at]}\n" for at in places))
            cxrgate(f"import classify labels.csv {name}.csv --name {name}")


@pytest.mark.usefixtures("imported")
def test_a_verdict_is_stored_with_its_policy_and_junit_names_cases_only_on_request(folder, cxrgate):
    # Half of the labelled images have no prediction, which is not enough to be another split.
    policy = "allow: {unpredicted: true}\nrequire: [{metric: map, no_worse_than_baseline_by: 0.01}]"
    (folder / "policy.yaml").write_text(policy)
    (row,) = cxrgate("gate policy.yaml poor --baseline good --junit out/plain.xml", status=1)
    assert (row["verdict"], row["outside_predictions"]) == ("fail", 200)
    cxrgate("gate policy.yaml poor --baseline good --junit out/ids.xml --case-ids", status=1)
    assert "img" not in (folder / "out/plain.xml").read_text()
    assert "worse: img" in (folder / "out/ids.xml").read_text()
    query = "SELECT policy_text, policy_sha256, result, value FROM verdicts JOIN verdict_rules USING (run, decided_at)"
    expected = {"policy_text": policy, "policy_sha256": row["policy_sha256"], "result": "fail", "value": row["value"]}
    assert cxrgate("sql", f"{query} WHERE latest") == [expected]


@pytest.mark.usefixtures("imported")
def test_thresholds_chosen_on_other_patients_reach_the_target_there_and_renew_the_intervals(cxrgate):
    cxrgate("compare poor good")
    (row,) = cxrgate("thresholds good --sensitivity 0.9 --on tuning --prevalence mass=0.02")
    assert row["threshold"] == np.sort(GOOD[200:][LABELS[200:] == 1])[5]
    hits = int((GOOD[:200][LABELS[:200] == 1] >= row["threshold"]).sum())
    interval = stats.binomtest(hits, 50).proportion_ci(method="wilson")
    assert (row["sensitivity_low"], row["sensitivity_high"]) == pytest.approx(tuple(interval))
    assert row["deployment_ppv"] < row["ppv"]
    assert cxrgate("sql", "SELECT DISTINCT outdated FROM comparisons WHERE run = 'good'") == [{"outdated": True}]
    assert "shares 100 patients" in cxrgate("thresholds good --sensitivity 0.9 --on poor", status=2)
    assert "from 0 to 1" in cxrgate("thresholds good --threshold 50", status=2)


@pytest.mark.usefixtures("imported")
def test_compare_leads_with_what_got_worse_and_prints_no_empty_row(folder, cxrgate, monkeypatch, capsys):
    rows = cxrgate("compare good poor --method Obuchowski")
    assert [(row["metric"], row["method"], row["change"]) for row in rows] == [("auroc", "obuchowski", "worse")]
    assert cxrgate("sql", "SELECT change FROM comparisons WHERE method = 'obuchowski'") == [{"change": "worse"}]
    assert "use percentile or delong" in cxrgate("compare good poor --method wilson", status=2)
    undefined = Difference(MetricKey("auroc", "Hernia"), "higher", 200, 1.0, 0)
    comparison = compare(folder / "cxrgate.duckdb", "good", "poor")
    unclear = replace(undefined, key=MetricKey("ap", "Mass"), difference=0.0, low=-0.1, high=0.1, test="bootstrap")
    comparison = replace(comparison, differences=(undefined, unclear, *comparison.differences))
    monkeypatch.setattr("cxrgate.decide.compare.compare", lambda *_: comparison)
    monkeypatch.setattr(sys, "argv", ["cxrgate", "compare", "good", "poor"])
    with pytest.raises(SystemExit):
        main()
    out = capsys.readouterr().out
    assert out.index("\nWorse\n") < out.index("\nsensitivity ") < out.index("\nNo clear change\n")
    assert "\nspecificity " in out
    assert "Hernia" not in out
    assert "1 difference is undefined" in out


def test_segmentation_is_compared_site_by_site(folder, cxrgate):
    widths = {"truth": [20] * 16, "old": [10] * 8 + [19] * 8, "new": [*range(12, 20), *[18] * 8]}
    for name, each in widths.items():
        (folder / name).mkdir()
        for at, width in enumerate(each):
            Image.fromarray(np.tile(np.arange(32) < width, (32, 1)).astype(np.uint8) * 255).save(
                folder / name / f"{at}.png"
            )
    rows = (f"truth/{at}.png,truth/{at}.png,{'north' if at < 8 else 'south'}\n" for at in range(16))
    (folder / "cases.csv").write_text("image,mask,site\n" + "".join(rows))
    for name in "old", "new":
        cxrgate(f"import segment cases.csv {name} --name {name}")
    comparison = compare(folder / "cxrgate.duckdb", "old", "new")
    (north,) = (row for row in comparison.rows() if (row["metric"], row["group_value"]) == ("dice", "north"))
    changes = [2 * width / (20 + width) - 2 / 3 for width in range(12, 20)]
    assert (north["difference"], north["p_wilcoxon"]) == pytest.approx(
        (np.mean(changes), stats.wilcoxon(changes).pvalue)
    )
    assert comparison.notes[0].endswith("the candidate has the higher Dice overall, but not at south.")


@pytest.mark.usefixtures("imported")
def test_a_threshold_is_chosen_for_a_specificity_or_with_confidence(cxrgate):
    positives, negatives = (np.sort(GOOD[200:][LABELS[200:] == label]) for label in (1, 0))
    (row,) = cxrgate("thresholds good --specificity 0.8 --on tuning")
    assert (negatives < row["threshold"]).mean() == 0.8 > (negatives < row["threshold"] - 1e-9).mean()
    (row,) = cxrgate("thresholds good --threshold 0.3 --sensitivity mass=0.8 --confidence 0.95 --on tuning")
    assert row["source"] == "sensitivity 0.8 with 95% confidence on tuning"
    assert 0.85 < (positives >= row["threshold"]).mean() < 1
    assert "takes 299 patients" in cxrgate("thresholds good --sensitivity 0.99 --confidence 0.95 --on tuning", status=2)
    assert "give it one" in cxrgate("thresholds good --sensitivity 0.9 --specificity 0.9 --on tuning", status=2)
    assert "as in 0.95" in cxrgate("thresholds good --sensitivity 0.9 --confidence 95 --on tuning", status=2)
