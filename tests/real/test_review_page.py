"""The review page in Chromium, opened as a file: it records the decisions that were made, and no others."""

import csv
import json
import shutil

import pytest

from cxrgate.builder.build import build_benchmark
from cxrgate.builder.review import apply_review
from support.browser import browser_page
from support.built import entries, write_inputs

TABLE = "image,lesion,mask,lungs\n" + "".join(
    f"{image}.png,{lesion},{mask}.png,lungs.png\n"
    for image in "abc"
    for lesion, mask in (("Mass", "small"), ("Nodule", "other"))
)
PROSE = "rather far from a mark, just ask Jack"
LOOK = 1000
"""Milliseconds, on the page's own clock."""
PHONE = {"width": 390, "height": 760}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    build_benchmark(write_inputs(folder, TABLE), folder / "out", size=256)
    return folder / "out"


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "out")


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def visit(browser, folder):
    """Opens the page in a new browser profile, or in another tab `beside` an open page."""
    contexts, errors = [], []

    def visit(name="Ann", beside=None, viewport=None):
        if not beside:
            contexts.append(browser.new_context(viewport=viewport or {"width": 1280, "height": 720}, offline=True))
            # The page's time stands still unless a test moves it, however busy the machine is.
            contexts[-1].add_init_script("window.time = 0; performance.now = () => time")
        page = (beside.context if beside else contexts[-1]).new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", errors.append)
        page.goto((folder / "review.html").as_uri())
        page.fill("#reviewer", name)
        page.evaluate("document.activeElement.blur()")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not errors


def press(page, *keys):
    """With a look at the screen before each."""
    for key in keys:
        page.evaluate(f"time += {LOOK}")
        page.keyboard.press(key)


def case(page, number):
    return page.locator("article").nth(number - 1)


def button(page, number, name):
    return case(page, number).get_by_role("button", name=name)


def decisions(page):
    """Each case's first letter, or a dot."""
    return "".join(page.eval_on_selector_all("article", "all => all.map(each => each.dataset.decision[0] ?? '.')"))


def save(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return path


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize("decision", ["Reject", "Accept"])
@pytest.mark.parametrize("by", ["key", "click"])
def test_what_is_typed_after_a_decision_is_its_note(visit, folder, by, decision):
    page = visit()
    press(page, "j", decision[0].lower()) if by == "key" else button(page, 1, decision).click()
    page.evaluate(f"() => {{ performance.now = () => time += {LOOK} }}")  # a slow typist
    page.keyboard.type(PROSE)
    assert decisions(page) == decision[0].lower() + "....."
    first, *others = rows(save(page, folder / "decisions.csv"))
    assert (first["decision"], first["note"]) == (decision.lower(), PROSE)
    assert {row["decision"] + row["note"] for row in others} == {""}


def test_words_typed_outside_a_field_decide_nothing(visit):
    page = visit()
    page.keyboard.type("Ann Baker ran")
    press(page, "Enter", *"bad mask")
    assert case(page, 2).get_by_label("Note").input_value() == "bad mask"
    press(page, "Enter")
    page.keyboard.type("jagged margin")
    assert decisions(page) == "......"


def test_a_review_by_keys_alone(visit):
    page = visit(name="")
    press(page, "j", "a")
    assert decisions(page) == "......", "a decision needs a name"
    page.keyboard.type("Ann")
    press(page, "Enter", "a", "Enter", "Shift+R", "Enter", "j", "a", "Escape", "k", "k", "k", "r")
    page.reload()
    assert decisions(page) == "rr.a.."


@pytest.mark.parametrize(
    ("before", "key"),
    [(["j"], "a"), (["j", "r"], "a"), (["j", "r", "Shift+Tab"], "Space")],
    ids=["case", "note", "undo"],
)
def test_a_key_does_nothing_to_a_case_that_has_scrolled_away(visit, before, key):
    page = visit()
    press(page, *before)
    decided = decisions(page)
    case(page, 4).evaluate("each => each.scrollIntoView()")
    press(page, key)
    assert (decisions(page), case(page, 1).get_by_label("Note").input_value()) == (decided, "")
    if key == "a":
        assert "Case 4" in page.inner_text("#message")
        press(page, "a")
        assert decisions(page) == decided[0] + "..a.."


def test_a_key_decides_nothing_while_no_case_is_in_view(visit):
    page = visit(viewport=PHONE | {"height": 400})
    press(page, "j")
    page.evaluate("scrollTo(0, 0)")
    press(page, "r")
    assert decisions(page) == "......"


@pytest.mark.parametrize("show", ["all", "undecided"])
def test_a_double_click_decides_one_case(visit, show):
    page = visit()
    page.select_option("#show", label=show if show != "all" else "all cases")
    button(page, 1, "Accept").dblclick()
    assert decisions(page) == "a....."
    page.select_option("#show", label="accepted")
    assert page.locator("article:visible").count() == 1


def test_a_second_tab_neither_saves_nor_restores_a_stale_decision(visit, folder):
    one = visit()
    button(one, 1, "Accept").click()
    other = visit(beside=one)
    button(one, 1, "Reject").click()
    button(one, 2, "Accept").click()
    other.wait_for_function("document.querySelectorAll('article')[1].dataset.decision === 'accept'")
    case(other, 1).get_by_label("Note").fill("too low")
    saved = rows(save(other, folder / "decisions.csv"))
    assert [(row["decision"], row["note"]) for row in saved[:2]] == [("reject", "too low"), ("accept", "")]


def test_a_withdrawn_rejection_ends_even_if_the_older_file_comes_later(visit, folder):
    page, keys = visit(), list(entries(folder))
    button(page, 1, "Reject").click()
    apply_review(folder, [older := save(page, folder / "decisions.csv")])
    assert list(entries(folder)) == keys[1:]
    button(page, 1, "Undo").click()
    apply_review(folder, [save(page, folder / "decisions (1).csv")])
    assert apply_review(folder, [older]).undecided == len(keys)
    assert list(entries(folder)) == keys


def test_another_browser_carries_on_from_the_applied_decisions(visit, folder):
    home = visit()
    press(home, "j", "a", "Enter", "r", *"=too low")
    apply_review(folder, [save(home, folder / "decisions.csv")])
    work = visit()
    assert work.inner_text("#progress") == "1 accepted, 1 rejected, 4 to go"
    assert case(work, 2).get_by_label("Note").input_value() == "=too low"
    button(work, 1, "Reject").click()
    apply_review(folder, [save(work, folder / "decisions.csv")])
    home.reload()
    assert decisions(home) == "rr....", "the later decision outranks the one that this browser kept"

    colleague = visit(name="Bo")
    assert "0 accepted, 2 rejected and 4 undecided" in colleague.inner_text("#applied")
    colleague.select_option("#show", label="decided by nobody")
    assert colleague.locator("article:visible").count() == 4
    assert {row["decision"] for row in rows(save(colleague, folder / "decisions.csv"))} == {""}


def test_decisions_kept_by_an_earlier_page_are_still_there(visit, folder):
    key, entry = next(iter(entries(folder).items()))
    page = visit()
    kept = [f"cxrgate/Ann/{key}/{entry['fingerprint']}", json.dumps(["reject", "too low"])]
    page.evaluate("([slot, value]) => localStorage.setItem(slot, value)", kept)
    page.reload()
    assert apply_review(folder, [save(page, folder / "decisions.csv")]).rejected == 1


def test_a_case_whose_pictures_do_not_show_cannot_be_decided(visit, folder):
    shutil.rmtree(folder / "chexpercept")
    page = visit()
    page.wait_for_function("document.querySelector('img').complete")
    button(page, 1, "Accept").click()
    assert decisions(page) == "......"
    assert "chexpercept" in page.inner_text("#message")


@pytest.mark.parametrize("viewport", [PHONE, {"width": 760, "height": 360}, {"width": 800, "height": 700}], ids=str)
def test_nothing_covers_the_current_case_or_leaves_the_screen(visit, viewport):
    page = visit(viewport=viewport)
    on_top = """each => {
        const box = each.getBoundingClientRect();
        return [box.top + 1, box.bottom - 1].every(y => each === document.elementFromPoint(box.left + 9, y));
    }"""
    for keys, number in ((["j", "j", "j"], 3), (["k"], 2)):
        press(page, *keys)
        assert case(page, number).locator("h2").evaluate(on_top)
    press(page, "r")
    assert case(page, 2).get_by_label("Note").evaluate(on_top)
    assert decisions(page) == ".r...."
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_print_has_every_picture_and_each_decision_in_words(visit):
    page = visit()
    press(page, "j", "r")
    page.keyboard.insert_text(note := " ".join([PROSE] * 8))
    pdf = page.pdf(format="A4")
    assert pdf.count(b"/Subtype /Image") >= 6
    assert page.eval_on_selector_all("img", "all => all.every(each => each.naturalWidth)")
    page.emulate_media(media="print")
    assert f"Rejected by Ann: {note}" in case(page, 1).inner_text()
    assert "Undecided" in case(page, 2).inner_text()
    assert page.locator("button:visible").count() == 0
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(0, 0, 0)"
