"""A benchmark built from the NIH radiographs and the radiologists' masks."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import duckdb
import pytest

from cxrgate.builder.questions import path_of, questions_of
from cxrgate.builder.review import apply_review
from support.browser import browser_page
from support.built import digests, entries
from support.endpoint import ScriptedEndpoint
from support.guessers import blind_scores, planned_cases
from support.knowing_model import KnowingModel

CXRGATE = [sys.executable, "-m", "cxrgate"]


@pytest.fixture(scope="module")
def table(shared):
    return shared / "data/nih/lesions.csv"


@pytest.fixture(scope="module")
def benchmark(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    subprocess.run([*CXRGATE, "build", table, folder], check=True)
    return folder


@pytest.fixture
def copy(benchmark, tmp_path):
    """The benchmark in a folder that a test may change."""
    (tmp_path / "chexpercept").symlink_to(benchmark / "chexpercept")
    for name in ("chexpercept.json", "build.json", "review.html"):
        (tmp_path / name).write_bytes((benchmark / name).read_bytes())
    return tmp_path


def run(folder, url, model, query):
    database = folder / "results.duckdb"
    subprocess.run(
        [*CXRGATE, "run", "chexpercept", folder, "--endpoint", url, "--model", model, "--db", database], check=True
    )
    with duckdb.connect(database, read_only=True) as connection:
        return connection.sql(query).fetchall()


def test_two_builds_are_the_same_bytes(table, tmp_path):
    header, *rows = table.read_text().splitlines()
    (tmp_path / "some.csv").write_text("\n".join([header, *rows[::12]]))
    for folder in filter(Path.is_dir, table.parent.iterdir()):
        (tmp_path / folder.name).symlink_to(folder)
    for name in "ab":
        subprocess.run([*CXRGATE, "build", tmp_path / "some.csv", tmp_path / name], check=True)
    assert len({path_of(entry) for entry in entries(tmp_path / "a").values()}) == 3
    assert digests(tmp_path / "a") == digests(tmp_path / "b")


def test_over_eighty_cases_have_their_whole_path_and_every_path_has_fifteen(benchmark):
    whole = Counter(path_of(entry) for entry in entries(benchmark).values() if not entry["left_out"])
    assert whole.total() >= 80
    assert len(whole) == 3
    assert min(whole.values()) >= 15


def test_a_model_that_knows_the_masks_scores_full_marks(table, copy):
    with ScriptedEndpoint(KnowingModel(table)) as endpoint:
        responses = run(copy, endpoint.url, "scripted", "SELECT case_id, step, correct FROM responses")
    assert [response for response in responses if not response[2]] == []
    assert len(responses) == sum(len(questions_of(entry)) for entry in entries(copy).values())


def test_guessers_without_the_radiograph_stay_near_chance(table):
    scores = blind_scores(planned_cases(table, seed) for seed in range(2))
    print(*(f"{name}: {score}" for name, score in sorted(scores.items())), sep="\n")
    assert min(score.n for score in scores.values()) >= 50
    assert {name: score for name, score in scores.items() if abs(score.z) > 3} == {}


def test_a_real_vlm_answers_a_sample(copy, vlm):
    built = entries(copy)
    sample = {
        next(key for key in built if key.startswith("cardiomegaly") and path_of(built[key]) == path)
        for path in ("lesion_free", "revision_free")
    }
    (copy / "chexpercept.json").write_text(json.dumps({key: built[key] for key in sample}))
    responses = run(copy, vlm.url, vlm.model, "SELECT step, reply FROM responses ORDER BY step")
    assert [step for step, _ in responses] == ["contour_evaluation", "detection", "detection"]
    assert all(reply.strip() for _, reply in responses)


def test_decisions_made_in_a_browser_are_applied(copy):
    first, second, third, *rest = entries(copy)
    with browser_page() as page:
        page.goto((copy / "review.html").as_uri())
        page.wait_for_function("document.querySelector('img').naturalWidth === 1024")
        page.locator(f"#{first} button[value=accept]").click()
        assert page.inner_text("#progress").startswith("0 accepted"), "a decision needs a name"
        page.fill("#reviewer", "Reviewer Ä")
        page.focus(f"#{first}")
        for keys in ("a\n", "r\n", "a"):
            page.wait_for_timeout(600)  # a case cannot be decided before it can have been seen
            page.keyboard.type(keys)
        page.fill(f"#{second} input", '=wrong, "far" too low')
        page.reload()
        assert page.inner_text("#progress") == f"2 accepted, 1 rejected, {len(rest)} to go"
        page.select_option("#show", "reject")
        assert page.locator("article:visible").get_attribute("id") == second
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(copy / "decisions.csv")
        page.fill("#reviewer", "Someone else")
        assert page.inner_text("#progress").startswith("0 accepted, 0 rejected")
    review = apply_review(copy, [copy / "decisions.csv"])
    assert (review.accepted, review.rejected, review.reviewers) == (2, 1, ["Reviewer Ä"])
    assert list(entries(copy)) == [first, third, *rest]
    assert json.loads((copy / "review.json").read_text())["decisions"][1]["note"] == '=wrong, "far" too low'
