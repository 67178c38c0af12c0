"""The report as a validation study: the study file, the 2x2 table, the cohort, the readers and the appendix."""

import re

import pytest
from scipy.stats import beta

from cxrgate.errors import InputError
from cxrgate.report import write_report
from cxrgate.report.study import load_study, topics
from support.commands import cxrgate, query
from support.reporting import MARKUP, read_page
from support.servers import ROOT
from support.study import STUDY, make_study


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def page(db):
    write_report(db, ["candidate", "other"], db.with_suffix(".html"), study=STUDY)
    return read_page(db.with_suffix(".html"))


@pytest.fixture(scope="module")
def evidence(page):
    return page.by_id("run-1")


def test_the_first_figure_is_the_table_at_the_policys_threshold_and_each_stated_prevalence(db, evidence):
    first = evidence.all("figure")[0]
    assert first.all("h3")[0].text == "Pneumothorax at a threshold of 0.05"
    assert "20 patients gave the 40 positives, and 60 the 120 negatives" in first.text
    cross, measures = first.all("table")
    assert [cell.text for cell in cross.all("b")] == ["32", "20", "8", "100"]
    assert query(db, first.all("code")[0].raw)[0].items() >= {"tp": 32, "fp": 20, "fn": 8, "tn": 100}.items()

    expected = {"Sensitivity": 32 / 40, "Specificity": 100 / 120, "PPV": 32 / 52, "NPV": 100 / 108}
    for share in (0.02, 0.1):
        expected[f"PPV at a prevalence of {share:.0%}"] = 0.8 * share / (0.8 * share + (1 - share) / 6)
        expected[f"NPV at a prevalence of {share:.0%}"] = (1 - share) / (0.2 * share * 6 / 5 + 1 - share)
    shown = dict([cell.text for cell in row.all("b")] for row in measures.all("tr")[1:-1])
    assert shown == {title: f"{value:.1%}" for title, value in expected.items()}


def test_the_curves_dot_and_the_table_of_findings_are_at_the_policys_threshold(evidence):
    dot = evidence.figure("ROC").all(kind="threshold")[0].attributes
    assert (dot["cx"], dot["cy"]) == ("16.7", "20.0")
    first = evidence.figure("Each finding in numbers").rows()[0]
    assert re.fullmatch(
        r"Pneumothorax .* 0\.05 policy 80\.0% .* 83\.3% .* 61\.5% .* 8\.9% .* if 2% have it 100%", first
    )
    assert evidence.all(kind="case")[0].text.startswith("Case 1 Missed")


def test_a_published_interval_stands_beside_ours_and_each_is_named(page, evidence):
    # A patient's two positives are never both missed, so the effective n is all 40 and the exact interval applies.
    low, high = beta.ppf(0.025, 32, 9), beta.ppf(0.975, 33, 8)
    row = evidence.all(kind="measures")[0].rows()[0]
    assert "65.2% to 89.5% Wilson's method on the patient-effective n" in row
    assert f"{low:.1%} to {high:.1%} Korn and Graubard's method" in row
    assert f"Korn and Graubard's method gives {low:.3f} to {high:.3f}" in page.by_id("verdict-1").text
    for source in ("Korn and Graubard (1998)", "Obuchowski (1997)", "Hillis"):
        assert source in evidence.figure("How were the intervals made").text


def test_the_cohort_the_flow_and_the_groups_add_up(evidence):
    cohort = evidence.figure("Who was studied").rows()
    assert cohort[0] == "All cases 160 100% 80 40 25.0% 1 0.6%"
    assert "40-59 80 50.0% 40 0 0% 0 0%" in cohort
    assert "160 cases analysed, from 80 patients" in evidence.figure("Which cases reached").text
    groups = evidence.figure("How does it do on Pneumothorax").rows()
    assert groups[2].startswith("north 20 of 80 80.0%")
    assert groups[-1].startswith("40-59 too few patients 0 of 80 undefined 83.8%")


def test_each_reader_is_on_the_curve_with_the_comparison_and_the_agreement(db, evidence):
    figure = evidence.figure("How does it compare with the readers")
    places = {mark.all("title")[0].text: mark.attributes["transform"] for mark in figure.all(kind="reader")}
    assert places == {
        "Dr <Ames>": "translate(25.0 25.0)",
        "Dr Bose": "translate(12.5 12.5)",
        "Dr Cruz": "translate(10.0 10.0)",
    }
    assert evidence.figure("Is it as sensitive").rows()[0].startswith("Pneumothorax 3 84.2% 84.2% 78.3% −0.058")
    assert (
        evidence.figure("Did the readers").rows()[0].startswith("Pneumothorax Cohen’s kappa 2 160 10 10 0 93.8% 0.839")
    )
    assert all(query(db, code.raw) for code in figure.all("code"))


def test_verdicts_are_in_words_and_told_apart(db, page, evidence):
    card = page.by_id("verdict-1")
    prose = " ".join(each.text for each in card.all("table") + card.all(kind="notes"))
    assert "NPV in deployment (Pneumothorax" in prose
    assert "The intervals of mean AP, mean AUROC are driven by Hernia" in prose
    assert not re.search(r"allow:|\w_\w|mauroc|npv", prose)
    assert "interval driven by Hernia" in evidence.figure("Does it hold up on rare").text
    overview = page.all("table")[0].rows()[0]
    hashes = [row["policy_sha256"][:12] for row in query(db, "FROM verdicts ORDER BY decided_at DESC")]
    assert re.findall(r"Policy (\w+)", overview) == hashes
    assert "zq" not in page.text


def test_the_study_is_shown_as_text_and_the_appendix_marks_what_it_lacks(page):
    assert page.all("h1")[0].text == STUDY["title"]
    assert f"Intended use {MARKUP}" in page.by_id("study").text
    assert "Dates Not stated" in page.by_id("study").text
    rows = [row for row in page.by_id("guidelines").all("tr") if row.all(kind="badge")]
    status = {row.all("th")[0].children[0]: row.all(kind="badge")[0].text for row in rows}
    assert len(status) == len(topics())
    for expected, titles in {
        "Stated": ("Intended use", "Sites"),
        "Covered": ("Results against the truth", "Agreement on the truth", "Who was studied"),
        "To supply": ("Dates", "Ethics", "Robustness"),
    }.items():
        assert {status[title] for title in titles} == {expected}


def test_a_bad_study_is_refused_with_its_cause(db, tmp_path):
    file, out = tmp_path / "study.yaml", tmp_path / "report.html"
    for text, cause in [
        ("intended use: triage", "intended_use"),
        ("prevalence: {Pneumothorax: 2%}", "write 2% as 0.02"),
        ("prevalence: 0.02", "must name each finding"),
        ("prevalence: {Pneumotorax: 0.02}", "Pneumothorax"),
        ("sites: [north", "line 1"),
        ("just words", "is not a study"),
    ]:
        file.write_text(text)
        with pytest.raises(InputError, match=cause):
            write_report(db, ["candidate"], out, study=file)
    assert "is not a study" in cxrgate("report", "candidate", "--study", file, "--out", out, "--db", db, status=2).err
    assert not out.exists()
    assert load_study(ROOT / "examples" / "study.yaml").prevalence == {"Pneumothorax": 0.02}
