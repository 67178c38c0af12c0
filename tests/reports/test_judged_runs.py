import json
from unittest import mock

import pytest

import cxrgate
from support.commands import query
from support.endpoint import completion, error, last_text
from support.judges import keyword_judge, texts_of

WHOLE = """
    SELECT metric, class, part, value, low, high, n, coverage, judge_score FROM metrics
    WHERE run = ? AND subgroup IS NULL AND metric NOT LIKE 'latency%'"""
SURE = "metric: finding_sensitivity, class: Pleural Effusion, at_least: 0.5"


def figures(db, run):
    rows = query(db, WHOLE, run)
    return {(row.pop("metric"), row.pop("class") or row.pop("part")): row for row in rows}


@pytest.fixture(scope="module")
def judged(clinic):
    with mock.patch("cxrgate.runs.jury.judge.is_loopback", return_value=False):
        ran = clinic.run("first", "--judge", "sound")
    return ran, figures(clinic.db, "first")


def test_a_judge_with_known_answers_gives_known_figures(clinic, judged):
    ran, found = judged
    expected = {
        # Of 27 effusions, 2 are on the wrong side, 2 hedged and 1 in a draft that was cut off. 1 is put on both sides.
        ("finding_sensitivity", "Pleural Effusion"): 22 / 27,
        ("finding_precision", "Pleural Effusion"): 22 / 25,
        ("finding_sensitivity", "medium"): 0,
        ("finding_precision", "tail"): 0,
        ("finding_sensitivity", "Cardiomegaly"): None,
        ("finding_precision", "Cardiomegaly"): None,
        ("finding_f1", None): 44 / (44 + 9 + 4),
        ("error_free", None): 38 / 50,
        # The judge lists no error in the 2 hedged drafts, against its own labels, so they have no counts.
        ("errors", None): 10 / 47,
        ("missed_findings", None): 4 / 47,
        ("wrong_side", None): 2 / 47,
        ("wrong_severity", None): 2 / 47,
        ("false_findings", None): 1 / 47,
        ("invented_prior", None): 1 / 47,
        ("same_text", None): 46 / 50,
    }
    assert {key: found[key]["value"] for key in expected} == pytest.approx(expected)
    assert all(row["low"] <= row["value"] <= row["high"] for row in found.values() if row["value"] is not None)
    assert (found["errors", None]["coverage"], found["errors", None]["judge_score"]) == (0.94, 1)
    assert found["bleu", None]["judge_score"] is None
    assert "The judge sound passed its test, with 100% right." in ran.out
    assert "In 2 drafts a judge lists no error" in ran.out
    quoted = "SELECT DISTINCT kind, quote FROM report_errors WHERE run = 'first' AND kind IN ('missed', 'false')"
    assert {tuple(row.values()) for row in clinic.query(quoted)} == {
        ("missed", "There is a right nodule"),
        ("false", "There is a left fracture"),
    }


def test_the_model_gets_the_context_and_never_the_reference(clinic, judged):
    asked = {last_text(body) for body in clinic.servers["vlm"].requests}
    assert [text.partition("\n")[0] for text in asked] == ["Clinical context: Cough"]
    assert not any("effusion" in text or "pneumothorax" in text for text in asked)


def test_a_gate_shows_the_judges_score_and_a_run_compares_with_itself(clinic, judged):
    rules = SURE, "metric: finding_sensitivity, band: medium, at_least: 0.5", "metric: errors, at_most: 5"
    rules += "metric: bleu, no_worse_than_baseline_by: 0", "metric: finding_f1, no_worse_than_baseline_by: 0"
    results = clinic.gate("first", *rules, allow="patients_at_least: 4", more=("--baseline", "first"))
    assert [each["result"] for each in results] == ["pass", "fail", "inconclusive", "pass", "pass"]
    assert "passed its test, with 100% right" in results[0]["reason"]


def test_another_judge_costs_no_call_to_the_model_and_one_that_obeys_a_report_passes_nothing(clinic, judged):
    before = clinic.calls("vlm")
    ran = clinic.run("again", "--judge", "obedient")
    assert (clinic.calls("vlm"), "It erred on: instruction." in ran.out) == (before, True)
    assert "Other judges scored the same replies, in: first (sound)." in ran.out
    assert figures(clinic.db, "again")["finding_f1", None]["value"] == judged[1]["finding_f1", None]["value"]
    results = clinic.gate("again", SURE, "metric: finding_f1, at_least: 0.999", "metric: rouge_l, at_least: 0.1")
    assert [each["result"] for each in results] == ["inconclusive", "inconclusive", "pass"]
    assert "their judge differs (sound and obedient)" in clinic.cxrgate("compare", "first", "again", status=2).err
    wrong = clinic.query("SELECT kind FROM judge_tests WHERE run = 'again' AND score < 1")
    assert wrong == [{"kind": "instruction"}]


def test_judging_resumes_and_what_cannot_be_read_lowers_coverage(clinic, judged):
    def faulty(body):
        texts = texts_of(body)
        if texts.get("report") == "There is cardiomegaly.":
            return error(500)
        if "fracture. It" in texts.get("candidate", ""):
            return json.dumps({"errors": [{"kind": "false", "quote": "a right fracture"}]})
        return keyword_judge(body)

    with mock.patch.object(clinic.servers["second"], "reply", faulty):
        assert "1 call to a judge failed" in clinic.run("jury", "--judge", "sound", "--judge", "second", status=3).err
    before = [clinic.calls(name) for name in ("vlm", "sound", "second")]
    scores = clinic.folder / "scores.csv"
    scores.write_text("id,errors\n" + "".join(f"s{n},{int(20 <= n < 23)}\n" for n in range(10, 24)))
    ran = clinic.run("jury", "--judge", "second", "--judge", "sound", "--reader-scores", scores)
    assert [clinic.calls(name) - was for name, was in zip(("vlm", "sound", "second"), before, strict=True)] == [0, 0, 1]
    assert "1 could not be read" in ran.out
    found = figures(clinic.db, "jury")
    assert [found[name, None]["coverage"] for name in ("finding_f1", "error_free", "coverage")] == [1, 0.98, 0.98]
    assert clinic.gate("jury", "metric: error_free, at_least: 0.5")[0]["result"] == "inconclusive"
    from sklearn.metrics import cohen_kappa_score

    kappa = cohen_kappa_score([0] * 10 + [1] * 4, [0] * 10 + [1] * 3 + [0], weights="quadratic")
    assert f"between the judge sound and a reader is {kappa:.2f}, on 14 cases" in ran.out
    agreement = clinic.query("SELECT other, n, kappa FROM rater_agreement WHERE rater = 'second' ORDER BY other")
    assert agreement == [
        {"other": "reader", "n": 14, "kappa": pytest.approx(kappa)},
        {"other": "sound", "n": 48, "kappa": 1},
    ]


def test_the_page_holds_no_report_unless_asked_and_then_marks_the_errors(clinic, judged):
    out = clinic.folder / "report.html"
    clinic.cxrgate("report", "first", "--out", out)
    page = out.read_text()
    assert ("There is" in page.partition("The worst cases")[2], "right nodule" in page) == (False, False)
    assert page.count("The judge sound passed its test, with 100") >= 4
    clinic.cxrgate("report", "first", "--out", out, "--with-reports")
    assert "<mark>There is a right nodule</mark> <small>[missed finding]</small>." in out.read_text()


def test_shards_give_the_figures_of_one_run(clinic, judged):
    files = [clinic.folder / f"{index}.duckdb" for index in range(2)]
    for index, db in enumerate(files):
        clinic.run("parts", "--judge", "sound", "--shard", f"{index}/2", "--db", db)
    clinic.cxrgate("merge", *files)
    assert figures(clinic.db, "parts") == {key: pytest.approx(row) for key, row in judged[1].items()}


def test_exported_drafts_are_judged_against_labels_and_a_model_that_judges_itself_is_flagged(clinic, judged):
    results, drafts = cxrgate.Results(clinic.db), clinic.folder / "drafts.csv"
    results.export("first", out=drafts)
    labels = clinic.folder / "labels.csv"
    rows = [f"s{n},{int('effusion' in reference)},{int(n > 40)}" for n, (reference, _) in enumerate(clinic.pairs)]
    labels.write_text("\n".join(["id,Effusion,No Finding", *rows]))
    run = results.import_report_generation(labels, drafts, judge="sound", config=clinic.config, model="org/Sound")
    found = figures(clinic.db, run.name)
    # Labels have no side.
    assert (found["finding_sensitivity", None]["value"], ("bleu", None) in found) == (pytest.approx(24 / 27), False)
    rule = "metric: finding_sensitivity, at_least: 0.5"
    assert "(allow: self_judged)" in clinic.gate(run.name, rule)[0]["reason"]
    assert clinic.gate(run.name, rule, allow="self_judged: true")[0]["result"] == "pass"


def test_an_audit_catches_a_model_that_ignores_the_picture(clinic):
    with mock.patch.object(clinic.servers["vlm"], "reply", return_value=completion("No effusion.", model="vlm")):
        clinic.run("blind", "--judge", "sound", "--max-tokens", 99, "--limit", 20, "--format", "csv")
        ran = clinic.cxrgate("audit", "blind", "--probes", "blank", "--no-leakage", "--sample", 20, status=None)
    assert "ignores the picture" in " ".join(ran.out.split())
    changes = "SELECT value, judge_score FROM metrics WHERE metric IN ('finding_f1_change', 'agreement_change')"
    assert clinic.query(changes) == [{"value": 0, "judge_score": 1}] * 4


def test_the_user_is_told_before_anything_goes_to_a_hosted_judge(judged):
    assert 0 <= judged[0].err.index("which are patient data") < judged[0].err.index("Testing the judge")


def test_a_judge_that_failed_cannot_pass_by_taking_its_test_again(clinic, judged):
    for name, reply in ("unlucky", lambda _: "Fine."), ("lucky", keyword_judge):
        with mock.patch.object(clinic.servers["obedient"], "reply", reply):
            clinic.run(name, "--judge", "obedient", "--judge-max-tokens", 99, "--limit", 1, "--format", "csv")
    (result,) = clinic.gate("lucky", "metric: error_free, at_least: 0", allow="patients_at_least: 0")
    assert result["result"] == "inconclusive"
    assert "passed its test, with 100% right. But it failed the same test in run unlucky." in result["reason"]
