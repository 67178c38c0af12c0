"""Real radiographs through real Triton and a real VLM."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from cxrgate.tables.vocabulary import CXR_LT_2026_UNSEEN, NIH
from support.classifying import Workspace
from support.servers import free_port


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def nih(shared):
    return shared / "data" / "nih"


@contextmanager
def separate_gateway(work, endpoint, model):
    address = f"127.0.0.1:{free_port()}"
    config = work.write("gateway.yaml", f"listen: {address}\nmodels:\n  {model}:\n    endpoint: {endpoint}\n")
    with (work.folder / "gateway.log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", "cxrgate", "serve", "--config", config], stderr=log)
    try:
        yield ["--gateway", address, "--gateway-wait", 60, "--model", model]
    finally:
        process.terminate()
        process.wait()


def scored(work, name, site=None):
    query = """
        SELECT label, score FROM scores JOIN cases USING (run, case_id)
        WHERE class = ? AND site IS NOT DISTINCT FROM ?"""
    return zip(*work.sql(query, name, site), strict=True)


def test_two_sites_give_a_gap_for_pneumonia_with_its_interval(work, nih, triton):
    guangzhou = nih.parent / "guangzhou"
    header, *rows = (guangzhou / "labels.csv").read_text().splitlines()
    work.write("sample.csv", "\n".join([header, *rows[::6]]))
    work.write("sites.csv", f"site,labels,images\nnih,{nih}/labels.csv,{nih}/images\nguangzhou,sample.csv,{guangzhou}")
    done = work.command("run", "classify", "sites.csv", "--endpoint", triton.endpoint, "--model", "baseline")
    print(done.out)
    assert work.sql("SELECT site, count(*) FROM cases GROUP BY 1 ORDER BY 1") == [("guangzhou", 104), ("nih", 411)]
    assert "Not evaluated, since the model has no such label: Mass" in done.out
    ((gap, low, high),) = work.sql(
        "SELECT gap, low, high FROM subgroup_gaps "
        "WHERE subgroup_by = 'site' AND metric = 'auroc' AND class = 'Pneumonia'"
    )
    first, second = (roc_auc_score(*scored(work, "Pneumonia", site)) for site in ("nih", "guangzhou"))
    assert gap == pytest.approx(abs(first - second), abs=1e-12)
    assert 0 <= low <= gap < high <= 1


def unseen_scores(work, nih, images, *model):
    work.write("list.csv", "\n".join(["ImageID", *["00000003_003.png", "00000004_000.png"][:images]]))
    work.command("run", "classify", "list.csv", "--images", nih / "images", "--classes", "cxr-lt-2026-unseen", *model)
    rows = work.sql("SELECT class, score, method FROM scores")
    assert sorted(name for name, _, _ in rows) == sorted(CXR_LT_2026_UNSEEN * images)
    return [score for _, score, _ in rows if score is not None], {method for _, _, method in rows}


@pytest.mark.parametrize(("name", "method"), [("zero_shot", "zero_shot"), ("vlm", "token_probability")])
def test_the_six_unseen_classes_run_zero_shot_through_triton(work, nih, triton, name, method):
    triton.load(name)
    scores, methods = unseen_scores(work, nih, 2, "--endpoint", triton.endpoint, "--model", name, "--max-tokens", 2)
    assert len(set(scores)) == 12
    assert methods == {method}


def test_a_real_vlm_with_no_logprobs_is_asked_for_a_probability(work, nih, vlm):
    scores, methods = unseen_scores(work, nih, 1, "--endpoint", vlm.url, "--model", vlm.model, "--max-tokens", 12)
    assert methods == {"stated_probability"}
    # So small a model often states none, and then the score must be missing and its reply kept.
    replies = work.sql("SELECT outcome, reply FROM responses")
    assert sum(bool(reply) for _, reply in replies) == 6
    assert sum(outcome == "answered" for outcome, _ in replies) == len(scores)


def test_nih_goes_through_a_separate_gateway_to_siglip_and_the_views_equal_scikit_learn(work, nih, triton):
    header, *rows = (nih / "labels.csv").read_text().splitlines()
    sample = {row for name in NIH for row in [row for row in rows if name in row.split(",")[1].split("|")][:3]}
    work.write("sample.csv", "\n".join([header, *sorted(sample)]))
    triton.load("zero_shot")
    with separate_gateway(work, triton.endpoint, "zero_shot") as model:
        print(work.command("run", "classify", "sample.csv", "--images", nih / "images", *model).out)
    figures = work.sql("SELECT class, n, ap, auroc FROM class_metrics")
    assert len(figures) == 14
    for name, n, ap, auroc in figures:
        labels, scores = scored(work, name)
        assert n == len(set(scores)) == len(sample)
        assert ap == pytest.approx(average_precision_score(labels, scores), abs=1e-12)
        assert auroc == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)
