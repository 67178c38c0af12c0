"""Real radiographs through real Triton and a real VLM."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from cxrgate.tables.vocabulary import CXR_LT_2026_UNSEEN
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


@pytest.mark.parametrize("server", ["triton", "vlm"])
def test_the_six_unseen_classes_run_zero_shot(work, nih, server, request):
    served = request.getfixturevalue(server)
    if server == "triton":
        served.load("zero_shot")
        model, methods = ["--endpoint", served.endpoint, "--model", "zero_shot"], {"zero_shot"}
    else:
        model = ["--endpoint", served.url, "--model", served.model, "--max-tokens", 12, "--concurrency", 1]
        methods = {"token_probability", "stated_probability"}
    work.write("list.csv", "ImageID\n00000003_003.png\n00000004_000.png\n")
    work.command("run", "classify", "list.csv", "--images", nih / "images", "--classes", "cxr-lt-2026-unseen", *model)
    rows = work.sql("SELECT class, score, method FROM scores")
    replies = work.sql("SELECT outcome, reply FROM responses")
    print(rows, replies)
    assert sorted(name for name, _, _ in rows) == sorted(CXR_LT_2026_UNSEEN * 2)
    assert all(0 <= score <= 1 and method in methods for _, score, method in rows if score is not None)
    if server == "triton":
        assert len({score for _, score, _ in rows} - {None}) == 12
    else:
        # So small a model often states no probability, and then the score must be missing and its reply kept.
        assert len(replies) == 12
        assert all(reply for _, reply in replies)
        assert sum(outcome == "answered" for outcome, _ in replies) == sum(score is not None for _, score, _ in rows)


def test_nih_goes_through_a_separate_gateway_to_siglip_and_the_views_equal_scikit_learn(work, nih, triton):
    triton.load("zero_shot")
    with separate_gateway(work, triton.endpoint, "zero_shot") as model:
        print(work.command("run", "classify", nih / "labels.csv", "--images", nih / "images", *model).out)
    figures = work.sql("SELECT class, n, ap, auroc FROM class_metrics")
    assert len(figures) == 14
    for name, n, ap, auroc in figures:
        labels, scores = scored(work, name)
        assert n == len(scores) == 411
        assert len(set(scores)) > 400
        assert ap == pytest.approx(average_precision_score(labels, scores), abs=1e-12)
        assert auroc == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)
