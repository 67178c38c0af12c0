"""The page of five runs of four tasks, read as HTML."""

import base64
import io
import re
import shutil
from pathlib import Path

import duckdb
import pytest
from PIL import Image

from cxrgate import report
from cxrgate.report import write_report
from cxrgate.report.columns import split_declarations
from cxrgate.store import fetch
from cxrgate.task.registry import installed_tasks
from support.commands import cxrgate, query
from support.reporting import CLASS, MARKUP, PLANTED, RUN, RUNS, make_runs, read_page

REPORT = Path(report.__file__).parent


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return make_runs(tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def file(db):
    out = db.parent / "new" / "report.html"
    assert cxrgate("report", *RUNS, "--out", out, "--db", db, status=0).out == f"Wrote {out}.\n"
    return out


@pytest.fixture(scope="module")
def page(file):
    return read_page(file)


def section(page, run):
    return page.by_id(f"run-{RUNS.index(run) + 1}")


def card(page, run):
    return page.by_id(f"verdict-{RUNS.index(run) + 1}")


def changed(db, tmp_path, run, *statements):
    """The page of one run, after SQL has changed a copy of the database."""
    copy = shutil.copy(db, tmp_path / "copy.duckdb")
    with duckdb.connect(copy) as connection:
        for statement in statements:
            connection.execute(statement)
    write_report(copy, [run], tmp_path / "report.html")
    return read_page(tmp_path / "report.html")


def test_each_runs_verdict_comes_before_any_figure(page):
    top = page.all("section")[0]
    overview = top.all("table")[0].rows()
    assert not top.all("figure")
    assert [row[: len(run)] for run, row in zip(RUNS, overview, strict=True)] == list(RUNS)
    assert "Fail release" in overview[0]
    assert all("No verdict" in row for row in overview[1:])
    assert "neither passed nor failed" in card(page, "second").text


def test_the_verdict_stands_with_its_rules_and_caveats(page):
    text = card(page, RUN).text
    assert "Does not meet the policy release , with second as the baseline" in text
    assert "Of 5 requirements, 3 passed, 1 failed and 1 could not be settled" in text
    for fact in ("88 of 90 listed cases", "Excluded 2 cases", "Policy Not registered", "Preprocessing Unknown"):
        assert fact in text
    assert card(page, RUN).rows()[0].startswith(f"Fail AUROC ({CLASS}) at least 0.999")


def test_a_margin_is_drawn_on_the_side_that_is_worse(page):
    drawn = {
        row.all("th")[0].text.split(" (")[0]: (row.all("text")[0].text, row.all("rect")[0].attributes["x"])
        for row in card(page, RUN).all("tr")
        if "no worse" in row.text
    }
    assert drawn == {"AP": ("−0.2", "50%"), "Calibration error": ("0.3", "0")}


def test_a_registered_policy_assumed_preprocessing_and_only_the_latest_verdict(db, tmp_path):
    page = changed(
        db,
        tmp_path,
        RUN,
        "UPDATE stored_verdicts SET registered = true",
        """INSERT INTO stored_verdicts BY NAME
        SELECT * REPLACE ('pass' AS verdict, decided_at - INTERVAL 1 DAY AS decided_at) FROM stored_verdicts""",
        "UPDATE stored_runs SET model_settings = MAP {'scale': 'imagenet'}, assumed = ['scale']",
    )
    assert [word.text for word in page.all(kind="word")] == ["Fail"]
    for fact in (
        "Policy Registered with the import",
        "Preprocessing Assumed",
        "Assumed about the model: scale = imagenet.",
    ):
        assert fact in page.by_id("verdict-1").text
    assert "out of date" not in page.text


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE stored_runs SET finished_at = finished_at + INTERVAL 1 DAY WHERE run = 'second'",
        "UPDATE stored_results SET ended_at = TIMESTAMP '2999-01-01'; UPDATE stored_runs SET finished_at = NULL",
        """UPDATE stored_verdict_rules SET metric = 'audit_flags';
        UPDATE stored_audit_findings SET run = (SELECT run FROM stored_verdicts)""",
    ],
    ids=["baseline changed", "run resumed", "audited again"],
)
def test_a_verdict_older_than_the_results_is_out_of_date(db, tmp_path, change):
    assert "This verdict is out of date." in changed(db, tmp_path, RUN, change).by_id("verdict-1").text


def test_an_unreviewed_benchmark_and_a_flagged_audit_are_told_at_the_top(db, page):
    assert "no expert has reviewed" in card(page, "perception").text
    findings = query(db, "SELECT result, finding, n FROM audit_findings ORDER BY position")
    (flagged,) = (row["finding"] for row in findings if row["result"] == "flagged")
    assert flagged in card(page, "perception").text
    shown = section(page, "perception").figure("Audit: can").rows()
    assert shown == [f"{row['result'].capitalize()} {row['finding']} {row['n']}" for row in findings]


def test_figures_are_those_of_the_views(db, page):
    (row,) = query(db, "FROM class_metrics WHERE run = ? AND class = 'Effusion'", RUN)
    expected = "Effusion 44 of 88 {ap:.3f} {ap_low:.3f} to {ap_high:.3f} {auroc:.3f} {auroc_low:.3f}".format(**row)
    assert section(page, RUN).figure("Each finding in numbers").rows()[0].startswith(expected)

    (row,) = query(db, "FROM level_metrics WHERE run = 'perception' AND level = 'coarse'")
    expected = "{end_to_end:.1%} {end_to_end_low:.1%} to {end_to_end_high:.1%} 50.0%".format(**row)
    assert expected in section(page, "perception").figure("From spotting").rows()[0]

    # Boxes 10 wide are off by 2, 4 and 6 in the north, which lacks one mask, and by 1, 3, 5 and 7 in the south.
    sites = section(page, "outlines").figure("Does it hold up at every site").rows()
    assert re.fullmatch(r"north too few patients 0\.600 .* 3 75\.0%", sites[2])
    assert re.fullmatch(r"south too few patients 0\.600 .* 4 100%", sites[3])
    assert re.fullmatch(r"All 60\.0% .* 5 83\.3%", section(page, "asked").figure("How often").rows()[0])


def test_a_class_with_no_positive_is_undefined_and_a_rare_one_is_flagged(page):
    *_, absent, rare = section(page, RUN).figure("Each finding in numbers").rows()
    assert rare.startswith("Rare too few positives 1 of 88")
    assert absent.startswith("Absent too few positives 0 of 88 undefined undefined 0.5 default undefined")
    for title in ("ROC", "Precision-recall"):
        panels = section(page, RUN).figure(title).all("svg")
        assert [len(panel.all("polyline")) for panel in panels] == [1, 1, 0, 1]


def test_the_leaderboard_agrees_with_the_view(db, page):
    shown = query(db, page.by_id("leaderboard").all("code")[0].raw)
    view = {row["run"]: row for row in query(db, "FROM leaderboard")}
    assert {row["run"]: row["place"] for row in shown} == {run: row["rank"] for run, row in view.items()}
    assert [row["value"] for row in shown] == pytest.approx([view[row["run"]]["score"] for row in shown])
    assert (
        len({(row["board"], view[row["run"]]["board"]) for row in shown}) == len({row["board"] for row in shown}) == 4
    )
    rows = page.by_id("leaderboard").rows()
    assert [row.split(" team=")[0] for row in rows[:2]] == [f"1 {RUN}", "2 second"]
    assert rows[-1].startswith("asked not ranked")


def test_every_figure_offers_sql_that_runs_as_shown(db, page):
    assert all(figure.all(kind="sql") for figure in page.all("figure"))
    offered = {code.raw for fold in page.all(kind="sql") for code in fold.all("code")}
    with duckdb.connect(db, read_only=True) as connection:
        rows = {sql: fetch(connection, sql) for sql in offered}
    assert all(rows.values())
    # All four tasks have a section of their own, so none shows the default one's metrics.sql.
    # No model here declines: classify/test_declines.py runs those queries.
    unused = {REPORT / "sql/metrics.sql", *REPORT.glob("sql/decline_*.sql")}
    unused |= {*REPORT.parent.glob("tasks/detect/report/*.sql"), *REPORT.parent.glob("tasks/*/report/reader_*.sql")}
    # Nor is any judged or monitored: tests/reports and tests/monitor run those.
    unused |= {path for start in ("judge", "rater", "drift", "monitor") for path in REPORT.glob(f"sql/{start}*.sql")}
    unused |= {*REPORT.parent.glob("tasks/report_generation/report/*.sql")}
    unused |= {REPORT.parent / "tasks/questions/report" / name for name in ("ratings.sql", "worst_answers.sql")}
    for path in {*REPORT.glob("sql/*.sql"), *REPORT.parent.glob("tasks/*/report/*.sql")} - unused:
        declared, text = split_declarations(path.read_text())
        columns = [set(rows[sql][0]) for sql in offered if sql.startswith(text.split("$")[0])]
        assert columns, path.name
        assert declared.keys() <= columns[0] - {"case_id", "patient"}, path.name


def test_nothing_in_the_shared_report_names_a_task():
    names = re.compile(rf"\b({'|'.join(installed_tasks().usable)}|dice|auroc|lesion)\b", re.IGNORECASE)
    files = [path for kind in ("py", "html", "sql", "css") for path in REPORT.rglob(f"*.{kind}")]
    assert len(files) > 20
    assert [path.name for path in files if names.search(path.read_text())] == []


def test_nothing_is_hidden_but_ids(db, page, tmp_path):
    write_report(db, RUNS, tmp_path / "open.html", with_case_ids=True)
    for hidden, shown in zip(page.all("figure"), read_page(tmp_path / "open.html").all("figure"), strict=True):
        if not any(planted in shown.text for planted in PLANTED):
            assert hidden.text == shown.text


def test_the_worst_cases_show_conversation_and_truth(page):
    cases = section(page, "asked").all(kind="case")
    unread, wrong = sorted((case.text for case in cases), key=lambda text: "Q0" in text)
    assert "Read as No Truth Yes" in wrong
    assert "Read as no answer (unparsed) Truth Yes" in unread
    assert "characters left out" in unread
    assert section(page, "outlines").all(kind="case")[0].text.startswith("Case 1 Dice 0.300 south")


def test_no_id_path_or_image_by_default(file, page):
    text = file.read_text().lower()
    assert [planted for planted in (*PLANTED, "jane", "data:image") if planted in text] == []
    assert "Q0: is [hidden] of [hidden] normal?" in page.text
    assert section(page, RUN).figure("Which cases were left out").rows() == [
        "Excluded copy of [hidden] 1",
        "Excluded same person as MRN [hidden] 1",
    ]


def test_images_and_ids_are_asked_for_apart(db, tmp_path):
    out = tmp_path / "report.html"
    cxrgate("report", "asked", "--out", out, "--db", db, "--with-images", status=0)
    page = read_page(out)
    (image,) = page.all("img")
    assert Image.open(io.BytesIO(base64.b64decode(image.attributes["src"].partition(",")[2]))).size == (64, 48)
    assert "The image is missing" in page.text
    assert "This report shows patients’ images. Handle" in page.text
    assert "zq" not in page.text.lower()

    cxrgate("report", "asked", "--out", out, "--db", db, "--with-case-ids", status=0)
    page = read_page(out)
    assert not page.all("img")
    assert "zqcase_0 · patient zqpatient0" in page.text
    assert "This report shows real case and patient ids." in page.text


def test_replies_labels_names_and_tags_stay_text(page):
    assert not page.all("script") + page.all("img")
    assert MARKUP in section(page, "asked").figure("The worst cases").text
    assert MARKUP in page.by_id("leaderboard").text
    assert CLASS in [heading.text for heading in section(page, RUN).figure("ROC").all("h4")]
    assert f"Evidence for {RUN}" in page.text


@pytest.mark.parametrize("run", ["second", "perception", "outlines", "asked"])
def test_an_unfinished_run_says_so_and_shows_what_it_has(db, tmp_path, run):
    first = f"(SELECT max(case_id) FROM stored_results WHERE run = '{run}' AND completed)"
    unfinished = ["DELETE FROM stored_intervals", "UPDATE stored_runs SET finished_at = NULL"]
    unfinished += [
        f"DELETE FROM {table} WHERE case_id <> {first}" for table in ("stored_predictions", "stored_results")
    ]
    unfinished += [f"UPDATE stored_overlaps SET dice = NULL, iou = NULL, hd95 = NULL WHERE case_id <> {first}"]
    page = changed(db, tmp_path, run, *unfinished)
    assert "The run is not finished" in page.by_id("verdict-1").text
    assert page.all("svg")
    assert not re.search(r"\b(None|nan)\b", " ".join(row for figure in page.all("figure") for row in figure.rows()))


def test_a_run_with_nothing_done_or_no_labels_has_no_figures(db, tmp_path):
    page = changed(db, tmp_path, "perception", "DELETE FROM stored_results", "DELETE FROM stored_responses")
    assert "No case has been completed" in page.text
    page = changed(db, tmp_path, "second", "UPDATE stored_cases SET labels = [NULL, NULL, NULL, NULL]")
    assert "No case has both a label and a score" in page.text
    assert "Coverage undefined" in page.text


def test_bad_input_is_one_sentence_and_keeps_the_last_report(db, file):
    before = file.read_bytes()
    (probe,) = query(db, "SELECT run FROM runs WHERE probe = 'blank'")
    for run, out, advice in [
        ("secnod", file, "did you mean second?"),
        (probe["run"], file, "report perception, which shows its findings"),
        ("asked", db, "ends in .html"),
        ("asked", file.parent, "is a folder"),
        ("asked", file / "below.html", "Cannot write"),
    ]:
        assert advice in cxrgate("report", run, "--out", out, "--db", db, status=2).err
    assert file.read_bytes() == before
    assert list(file.parent.iterdir()) == [file]
