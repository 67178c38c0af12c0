"""The report in real Chromium: on a desktop, on a phone and on paper."""

import re

import pytest

from cxrgate.report import write_report
from support.browser import browser_page
from support.commands import cxrgate
from support.reporting import CLASS, MARKUP, RUNS, make_runs, read_page

_OPEN_ALL = "document.querySelectorAll('details').forEach(fold => fold.open = true)"
# Tables that are too wide for a phone scroll within .wide, which must not be needed on a desktop or on paper.
_OVERFLOW = (
    "selector => Math.max(...[...document.querySelectorAll(selector)].map(box => box.scrollWidth - box.clientWidth))"
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(make_runs(folder), RUNS, folder / "report.html", with_images=True)
    return folder / "report.html"


@pytest.fixture
def page(report):
    with browser_page() as page:
        events = []
        page.on("console", lambda message: events.append(message.text))
        page.on("dialog", lambda dialog: events.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.goto(report.as_uri())
        yield page
    assert events == [report.as_uri()]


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


def test_nothing_overflows_on_a_desktop_or_a_phone(page):
    page.evaluate(_OPEN_ALL)
    assert page.evaluate(_OVERFLOW, "html, .wide") == 0
    for width in (820, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_OVERFLOW, "html") == 0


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
    assert not page.locator(".sql").first.is_visible()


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
    assert page.figure("Each finding in numbers").rows()[1].startswith("Hernia 42 of 22,433")
    assert len(page.all(kind="case")) >= 2
    assert not re.search(r"\d{8}_\d{3}", out.read_text())
