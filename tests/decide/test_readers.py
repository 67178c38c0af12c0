"""Radiologists' reads, from the label file to a verdict."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, roc_curve

from cxrgate import InputError, Results
from support.commands import cxrgate, query
from support.readers import study, write

TRUTH, SCORES, READS = study(np.random.default_rng(0), 90, 150, 6, model=3.2)
IDS = [f"im{at:03}.png" for at in range(len(TRUTH))]
RULE = {"metric": "sensitivity", "class": "Mass", "no_worse_than_readers_by": 0.05}


def reads_file(path, readers, rows=range(240)):
    return write(path, "image reader Mass", [(IDS[at], f"R{who}", READS[who][at]) for who in readers for at in rows])


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """R0 and R1 read every case for the reference standard, and an adjudicator puts them right."""
    folder = tmp_path_factory.mktemp("readers")
    rows = [(name, f"R{who}", READS[who][at]) for at, name in enumerate(IDS) for who in (0, 1)]
    rows += [(name, "Kim", int(TRUTH[at])) for at, name in enumerate(IDS) if {*np.array(READS)[:2, at]} != {TRUTH[at]}]
    labels = write(folder / "labels.csv", "image reader Mass", rows)
    scores = write(folder / "scores.csv", "image Mass", zip(IDS, SCORES, strict=True))
    db = folder / "results.duckdb"
    ran = cxrgate("import", "classify", labels, scores, "--adjudicator", "Kim", "--name", "m", "--db", db, status=0)
    alone = write(folder / "R5.csv", "image Mass", zip((name[:-4] for name in IDS), READS[5], strict=True))
    shown = cxrgate("readers", "m", reads_file(folder / "reads.csv", (2, 3, 4)), alone, "--db", db, status=0)
    assert "--readers" not in shown.err  # reads are no vote
    return db, ran.out, shown.out


@pytest.fixture
def results(imported, tmp_path):
    return Results(shutil.copy(imported[0], tmp_path))


def test_the_reference_standard_comes_with_its_agreement_and_disputes(imported):
    db, summary, shown = imported
    assert [row["label"] for row in query(db, "FROM scores ORDER BY case_id")] == TRUTH.tolist()
    (row,) = query(db, "FROM reader_agreement")
    assert row["kappa"] == pytest.approx(cohen_kappa_score(READS[0], READS[1]))
    assert row["kappa_low"] < row["kappa"] < row["kappa_high"] < row["kappa_low"] + 0.3
    assert (row["disputed"], row["unsettled"], row["kind"]) == ((READS[0] != READS[1]).sum(), 0, "cohen")
    assert f"{row['kappa']:.3f}" in summary
    wrong = [name for at, name in enumerate(IDS) if READS[0][at] != TRUTH[at] or READS[1][at] != TRUTH[at]]
    assert [row["case_id"] for row in query(db, "FROM disputed_cases ORDER BY case_id")] == wrong
    assert wrong[0] in shown


def test_each_reader_stands_beside_the_model_at_their_specificity(imported):
    false, true, _ = roc_curve(TRUTH, SCORES, drop_intermediate=False)
    rows = query(imported[0], "FROM reader_metrics ORDER BY reader")
    assert [row["reader"] for row in rows] == ["R2", "R3", "R4", "R5"]
    for row, said in zip(rows, READS[2:], strict=True):
        assert (row["sensitivity"], row["specificity"]) == pytest.approx((said[TRUTH].mean(), 1 - said[~TRUTH].mean()))
        assert row["model_sensitivity"] == pytest.approx(true[false <= said[~TRUTH].mean() + 1e-12].max())
        assert row["sensitivity_low"] < row["sensitivity"] < row["sensitivity_high"]


def test_a_rule_holds_the_model_to_the_readers(results):
    rules = [RULE, RULE | {"threshold": 0.97}, RULE | {"metric": "specificity", "threshold": 0.01}]
    found = results.gate({"require": rules}, "m").rules.order("rule").select("result, value, low, method").fetchall()
    assert [row[0] for row in found] == ["pass", "fail", "fail"]
    assert found[0][1:3] == pytest.approx(results.sql("SELECT difference, low FROM reader_comparison").fetchall()[0])
    assert found[1][1] == pytest.approx((SCORES[TRUTH] >= 0.97).mean() - np.array(READS)[2:, TRUTH].mean())
    assert {row[3] for row in found} == {"obuchowski-rockette"}


def test_readers_who_made_the_truth_or_read_a_chosen_part_earn_no_pass(results, tmp_path):
    assert results.gate({"require": [RULE]}, "m")
    easy = np.flatnonzero((SCORES > 0.5) == TRUTH)
    found = results.readers("m", reads_file(tmp_path / "reads.csv", (1, 2, 3), easy))
    assert found.select("reader, made_truth").fetchall() == [("R1", True), ("R2", False), ("R3", False)]
    assert results.sql("SELECT outdated FROM verdicts").fetchall() == [(True,)]
    verdict = results.gate({"require": [RULE]}, "m")
    (reason,) = verdict.rules.select("reason").fetchall()[0]
    assert verdict.result == "inconclusive"
    assert "R1 helped to make" in reason
    assert f"{len(IDS) - len(easy)} of the 240" in reason
    assert results.gate({"require": [RULE], "allow": {"partial_reads": True, "readers_made_truth": True}}, "m")


def test_guessing_copied_and_respelled_readers_earn_no_pass(results, tmp_path):
    said = {
        "swapped": 1 - READS[2],
        "always": np.ones(240, int),
        "R3": READS[3],
        "R3 (1)": READS[3],
        "Dr.-Kim": READS[4],
    }
    rows = [(name, who, own[at]) for who, own in said.items() for at, name in enumerate(IDS)]
    results.readers("m", write(tmp_path / "reads.csv", "image reader Mass", rows))
    (row,) = results.gate({"require": [RULE]}, "m").rules.select("result, reason").fetchall()
    assert row[0] == "inconclusive"
    assert "always, swapped did not clearly beat chance" in row[1]
    assert "R3, R3 (1) agree on every case" in row[1]
    assert "Dr.-Kim helped to make" in row[1]


def test_two_readers_are_too_few_and_a_second_read_is_refused(results, tmp_path):
    reads = reads_file(tmp_path / "reads.csv", (2, 3))
    with pytest.raises(InputError, match=r"second read of im000\.png by R2"):
        results.readers("m", reads, reads)
    results.readers("m", reads)
    (row,) = results.gate({"require": [RULE]}, "m").rules.select("result, reason").fetchall()
    assert row[0] == "inconclusive"
    assert "3 readers" in row[1]


@pytest.mark.parametrize("change", [{"metric": "auroc"}, {"method": "wilson"}])
def test_a_rule_that_readers_cannot_answer_is_refused(change, tmp_path):
    with pytest.raises(InputError, match="readers"):
        Results(tmp_path / "none.duckdb").gate({"require": [RULE | change]}, "m")
