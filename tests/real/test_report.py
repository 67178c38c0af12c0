"""The report in real Chromium: on a desktop, on a phone and on paper."""

import re
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest

from cxrgate.report import write_report
from support.browser import browser_page
from support.commands import cxrgate, query
from support.reporting import CLASS, MARKUP, RUNS, make_runs, read_page
from support.servers import ROOT, require
from support.study import MODEL, POLICY, STUDY, make_study

_OPEN_ALL = "document.querySelectorAll('details').forEach(fold => fold.open = true)"
# A table that is too wide scrolls within .wide, which cuts it through its digits.
_OVERFLOW = (
    "selector => Math.max(...[...document.querySelectorAll(selector)].map(box => box.scrollWidth - box.clientWidth))"
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(make_runs(folder), RUNS, folder / "report.html", with_images=True)
    return folder / "report.html"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    db = make_study(tmp_path_factory.mktemp("study"))
    write_report(db, ["candidate", "other"], db.with_suffix(".html"), study=STUDY)
    return db.with_suffix(".html")


@pytest.fixture
def page(request):
    report = request.getfixturevalue(getattr(request, "param", "report"))
    with browser_page() as page:
        events = []
        page.on("console", lambda message: events.append(message.text))
        page.on("dialog", lambda dialog: events.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.goto(report.as_uri())
        yield page
    assert events == [report.as_uri()]


def tab_to(page, target):
    for _ in range(300):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("The Tab key never reached it.")


def test_it_is_styled_and_whole_with_no_request_or_script(page):
    verdict = page.locator(".word").first
    assert verdict.inner_text() == "Fail"
    assert verdict.evaluate("word => getComputedStyle(word).color") == "rgb(255, 255, 255)"
    assert page.locator("script").count() == 0

    fold = page.locator("figure .sql").first
    assert not fold.locator("pre").is_visible()
    fold.locator("summary").click()
    assert "SELECT" in fold.locator("pre").inner_text()

    page.evaluate(_OPEN_ALL)
    assert page.locator(".reply", has_text=MARKUP).is_visible()
    assert page.get_by_role("img", name=f"{CLASS}: sensitivity against").first.is_visible()
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert min(widths) > 0
    assert page.locator("svg:not(svg svg, [aria-hidden], [aria-label])").count() == 0


@pytest.mark.parametrize("page", ["report", "study"], indirect=True)
def test_nothing_overflows_on_a_desktop_or_a_phone(page):
    page.evaluate(_OPEN_ALL)
    assert page.evaluate(_OVERFLOW, "html, .wide") == 0
    for width in (820, 390, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_OVERFLOW, "html, .wide") == 0, width


@pytest.mark.parametrize("page", ["study"], indirect=True)
def test_a_phone_names_each_row_and_number_and_a_screen_reader_hears_no_false_chance(page):
    page.set_viewport_size({"width": 390, "height": 800})
    row = page.locator(".classes tbody tr").first
    assert row.locator("th").inner_text() == "Pneumothorax"
    names = row.evaluate("row => [...row.cells].slice(1).map(cell => getComputedStyle(cell, '::before').content)")
    assert names[3:6] == ['"Threshold"', '"Sensitivity"', '"Specificity"']
    heard = page.locator("figure", has_text="Where is each finding weakest?").first.aria_snapshot()
    assert "for all cases 0.871" in heard
    assert "chance" not in heard


def test_keys_open_a_run_with_no_verdict_and_enlarge_a_picture_beside_its_wrong_answer(page):
    run = page.locator("#run-3")
    assert run.bounding_box()["height"] < 60
    tab_to(page, run.locator("summary").first)
    page.keyboard.press("Enter")
    assert run.bounding_box()["height"] > 1000

    picture = run.locator(".picture").first
    small = picture.locator("img").bounding_box()["width"]
    tab_to(page, picture.locator("input"))
    page.keyboard.press("Space")
    assert picture.locator("img").bounding_box()["width"] > 3 * small
    page.keyboard.press("Space")
    assert picture.locator("img").bounding_box()["width"] == small

    page.evaluate(_OPEN_ALL)
    wrong = run.locator(".exchange:has(.badge.bad)")
    assert wrong.count() > 10
    assert wrong.filter(has=page.locator("img")).count() == wrong.count()
    masks = run.locator(".images:has(.picture:nth-child(4))").first.locator("b").all_inner_texts()
    assert [re.search(r"\d", caption)[0] for caption in masks] == ["1", "2", "3", "4"]


@pytest.mark.parametrize("page", ["study"], indirect=True)
def test_paper_has_the_policy_with_its_hash_and_the_model_on_every_page(page, study, tmp_path):
    pdftotext = require(Path(shutil.which("pdftotext") or "pdftotext"), "install poppler-utils")
    page.pdf(path=tmp_path / "study.pdf", prefer_css_page_size=True)
    text = subprocess.run([pdftotext, tmp_path / "study.pdf", "-"], capture_output=True, text=True, check=True).stdout
    pages = text.split("\f")[:-1]
    assert len(pages) > 5
    assert all(f"Model: {MODEL} (run candidate)" in each for each in pages)
    assert "".join(POLICY.split()) in "".join(text.split())
    assert all(row["policy_sha256"] in text for row in query(study.with_suffix(".duckdb"), "FROM verdicts"))


def test_the_verdicts_cells_keep_apart_and_a_phone_shows_the_whole_case_flow(page):
    assert page.locator(".basis small").count() > 0
    assert page.evaluate(_OVERFLOW, ".rules .n") == 0
    tops = page.locator(".facts").first.evaluate("tiles => [...tiles.children].map(tile => tile.offsetTop)")
    assert [tops.count(top) for top in set(tops)] == [3, 3]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(_OVERFLOW, ".wide:has(.flow)") == 0


def test_it_prints_on_a4(page):
    pdf = page.pdf(prefer_css_page_size=True)
    sizes = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pdf)
    assert {(round(float(width)), round(float(height))) for width, height in sizes} == {(595, 842)}
    assert 5 <= len(sizes) <= 30
    page.emulate_media(media="print")
    page.set_viewport_size({"width": round(182 / 25.4 * 96), "height": 1000})
    assert page.evaluate(_OVERFLOW, "html, .wide") == 0
    assert not page.locator("figure .sql").first.is_visible()


def test_hernia_on_the_nih_predictions_is_inconclusive_and_names_no_image(shared, tmp_path):
    data, db, out = shared / "data" / "nih-predictions", tmp_path / "nih.duckdb", tmp_path / "nih.html"
    files = (data / "Data_Entry_2017_v2020.csv.gz", data / "chexnet.csv.gz")
    cxrgate("import", "classify", *files, "--classes", "Hernia,Mass", "--name", "chexnet", "--db", db, status=0)
    (tmp_path / "hernia.yaml").write_text("require: [{metric: auroc, class: Hernia, at_least: 0.90}]")
    cxrgate("gate", tmp_path / "hernia.yaml", "chexnet", "--db", db, status=3)
    cxrgate("report", "chexnet", "--out", out, "--db", db, status=0)
    page = read_page(out)
    verdict = page.by_id("verdict-1")
    assert verdict.rows()[0].startswith("Inconclusive AUROC (Hernia) at least 0.9 The figure is 0.918")
    assert "89,687 labelled images" in verdict.text
    assert page.figure("Each finding in numbers").rows()[0].startswith("Hernia 42 of 22,433")
    assert len(page.all(kind="case")) >= 2
    assert not re.search(r"\d{8}_\d{3}", out.read_text())


def test_the_nih_study_has_the_table_that_the_files_give(shared, tmp_path):
    data, db, out = shared / "data" / "nih-predictions", tmp_path / "nih.duckdb", tmp_path / "nih.html"
    files = (data / "Data_Entry_2017_v2020.csv.gz", data / "chexnet.csv.gz")
    cxrgate("import", "classify", *files, "--classes", "Pneumothorax", "--name", "chexnet", "--db", db, status=0)
    cxrgate("gate", ROOT / "examples/policies/triage.yaml", "chexnet", "--db", db, status=3)
    cxrgate("report", "chexnet", "--study", ROOT / "examples/study.yaml", "--out", out, "--db", db, status=0)
    counting = """
        SELECT count(*) AS n FROM read_csv(?, header = true) JOIN read_csv(?) USING ("Image Index")
        GROUP BY prob_Pneumothorax < 0.05, "Finding Labels" NOT LIKE '%Pneumothorax%'
        ORDER BY prob_Pneumothorax < 0.05, "Finding Labels" NOT LIKE '%Pneumothorax%'"""
    counts = duckdb.execute(counting, [str(file) for file in files]).fetchall()
    cross, measures = read_page(out).figure("Pneumothorax at a threshold of 0.05").all("table")
    assert [cell.text for cell in cross.all("b")] == [f"{count:,}" for (count,) in counts]
    assert "0.859 to 0.897 Obuchowski's method" in measures.rows()[-1]
