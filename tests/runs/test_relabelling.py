import numpy as np
import pytest

from cxrgate import InputError, Results
from support.commands import cxrgate, query
from support.readers import study, write

TRUTH, SCORES, _ = study(np.random.default_rng(0), 40, 60)
CALLED = SCORES >= 0.5
POLICY = {"require": [{"metric": "auroc", "class": "Mass", "at_least": 0.6}]}


def label_file(path, labels, rows=range(100)):
    """Two sites use the same ids."""
    cells = [(f"{at // 2}.png", "ab"[at % 2], f"p{at}", labels[at], at % 3 // 2) for at in rows]
    return write(path, "image site patient Mass Hernia", cells)


@pytest.fixture
def scores(tmp_path):
    rows = [(f"{at // 2}.png", "ab"[at % 2], SCORES[at], at / 100) for at in range(100)]
    return write(tmp_path / "scores.csv", "image site Mass Hernia", rows)


def test_a_relabelled_run_is_the_run_that_the_corrected_file_would_give(scores, tmp_path):
    db = tmp_path / "results.duckdb"
    results, labels = Results(db), list(TRUTH.astype(int))
    results.import_classify(label_file(tmp_path / "old.csv", labels), scores, name="m")
    wrong, right = np.flatnonzero(CALLED != TRUTH), np.flatnonzero(CALLED == TRUTH)
    changed = [*wrong[:3], right[0], wrong[3]]
    for at in changed:
        labels[at] = "" if at == wrong[3] else 1 - labels[at]
    ran = cxrgate("relabel", "m", label_file(tmp_path / "fixes.csv", labels, changed), "--db", db, status=0)
    assert "5 labels changed: at its thresholds, 4 in the model's favour and 1 against it" in ran.out
    assert "lacks 95 of the 100 cases" in ran.out
    results.import_classify(label_file(tmp_path / "new.csv", labels), scores, name="anew")
    rows = query(db, "SELECT run, class, n, auroc, auroc_low, ap_high FROM class_metrics ORDER BY class")
    old, relabelled, anew = (
        [[*row.values()][1:] for row in rows if row["run"] == run] for run in ("m", "m-relabelled", "anew")
    )
    assert relabelled == anew != old
    assert len(query(db, "SELECT DISTINCT data_sha256 FROM runs WHERE run <> 'm'")) == 1
    with pytest.raises(InputError, match="no case of run m"):
        results.relabel("m", write(tmp_path / "other.csv", "image Mass", [("x", 1)]))


def test_labels_that_change_after_a_policy_was_registered_earn_no_pass(scores, tmp_path):
    results = Results(tmp_path / "results.duckdb")
    results.import_classify(label_file(tmp_path / "old.csv", 1 - TRUTH), scores, name="m", policy=POLICY)
    assert results.gate(POLICY, "m").result == "fail"
    run = results.relabel("m", label_file(tmp_path / "new.csv", CALLED.astype(int)), name="again")
    verdict = results.gate(POLICY, run)
    assert verdict.result == "inconclusive"
    assert any(note.startswith("Earlier verdict on m: fail") for note in verdict.notes)
    results.report("m", run, out=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert (page.count("labels changed afterwards"), page.count("whose labels were then changed")) == (1, 1)
    assert results.gate(POLICY | {"allow": {"relabelled": True}}, run)


def test_changes_to_cases_with_no_prediction_are_told_too(tmp_path):
    results = Results(tmp_path / "results.duckdb")
    labels = write(tmp_path / "old.csv", "image Mass", [(f"i{at}", int(TRUTH[at])) for at in range(100)])
    scores = write(tmp_path / "scores.csv", "image Mass", [(f"i{at}", SCORES[at]) for at in range(3, 100)])
    results.import_classify(labels, scores, name="m")
    run = results.relabel("m", write(tmp_path / "new.csv", "image Mass", [(f"i{at}", 0) for at in range(3)]))
    assert any("3 labels changed, 3 of them from positive" in note for note in results.gate(POLICY, run).notes)
