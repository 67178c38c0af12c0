"""A questions file against an endpoint on a real socket."""

import json
import random
import subprocess
import sys

import duckdb
import pytest
from PIL import Image

from support import tasks
from support.commands import cxrgate
from support.endpoint import ScriptedEndpoint, completion, error, last_text

SIDES = ["Left", "Right", "Both", "Neither"]
LINES = [
    {"id": "number", "image": "a.png", "question": "Q1", "options": SIDES, "answer": 2, "view": "PA"},
    {
        "id": "letters",
        "images": ["b.png", "a.png"],
        "question": "Q2",
        "options": SIDES,
        "answer": ["A", "C"],
        "view": "PA",
    },
    {"id": "exact", "image": "a.png", "question": "Q3", "answer": ["LLL", "left lower lobe"], "view": "AP"},
    {
        "id": "turns",
        "image": "c.png",
        "turns": [{"question": "Q4", "answer": "no"}, {"question": "Q5", "image": "b.png", "answer": "yes"}],
        "view": "AP",
    },
]
REPLIES = {
    "Q1": "Perhaps 1 or 2.",
    "Q2": "**Answer:** C and A",
    "Q3": "Answer: Left lower lobe.",
    "Q4": "No, I see no nodule.",
    "Q5": "Answer: 2",
}


@pytest.fixture
def path(tmp_path):
    for level, name in enumerate("abc"):
        Image.new("L", (16, 16), 50 * level).save(tmp_path / f"{name}.png")
    path = tmp_path / "questions.jsonl"
    path.write_text("\n".join(map(json.dumps, LINES)))
    return path


def run(path, endpoint):
    command = ["run", "questions", path, "--endpoint", endpoint.url, "--model", "scripted", "--format", "json"]
    return subprocess.run([sys.executable, "-m", "cxrgate", *command], cwd=path.parent, capture_output=True, text=True)


def test_asks_scores_and_resumes(path):
    def reply(body):
        return REPLIES[last_text(body)[:2]]

    with ScriptedEndpoint(lambda body: error(400) if last_text(body)[:2] == "Q5" else reply(body)) as endpoint:
        first = run(path, endpoint)
        assert first.returncode == 3, first.stderr
        assert json.loads(first.stdout)[0]["coverage"] == 3 / 4
        asked = {last_text(body)[:2]: body["messages"] for body in endpoint.requests}
        endpoint.reply, endpoint.requests = reply, []
        second = run(path, endpoint)
    assert second.returncode == 0, second.stderr
    assert [body["messages"] for body in endpoint.requests] == [asked["Q5"]]

    assert "(2) Right" in asked["Q1"][0]["content"][0]["text"]
    assert "(B) Right" in asked["Q2"][0]["content"][0]["text"]
    assert [part["type"] for part in asked["Q2"][0]["content"]] == ["text", "image_url", "image_url"]
    assert [message["role"] for message in asked["Q5"]] == ["user", "assistant", "user"]
    assert "lower lobe" not in json.dumps(asked["Q3"])

    rows = {row["part"]: row for row in json.loads(second.stdout)}
    accuracies = {"all": 2.5 / 4, "turn_1": 3 / 4, "turn_2": 0, "single": 0, "multiple": 1, "exact": 1, "yes_no": 0.5}
    assert {part: row["accuracy"] for part, row in rows.items()} == accuracies
    assert all(row["low"] <= row["accuracy"] <= row["high"] for row in rows.values())
    assert (rows["all"]["n"], rows["all"]["questions"]) == (4, 5)
    assert rows["all"]["chance"] == pytest.approx((1 / 4 + 1 / 15 + 0 + 1 / 2) / 4)
    assert rows["all"]["best_constant"] == pytest.approx((1 + 1 / 2 + 1 / 2) / 4)
    with duckdb.connect(path.parent / "cxrgate.duckdb", read_only=True) as connection:
        assert connection.sql("SELECT outcome FROM responses WHERE case_id = 'number'").fetchall() == [("unparsed",)]
        figures = connection.sql("SELECT group_value, value FROM metrics WHERE metric = 'all_correct'").fetchall()
    assert dict(figures) == {None: 0.5, "PA": 0.5, "AP": 0.5}


def test_a_bad_line_stops_the_run_before_any_call(path):
    path.write_text(path.read_text().replace("c.png", "d.png"))
    with ScriptedEndpoint() as endpoint:
        finished = run(path, endpoint)
    assert (finished.returncode, endpoint.requests) == (2, [])
    assert "line 4: the image 'd.png' is not a file" in finished.stderr


def test_questions_about_one_image_count_as_one_patient(path):
    assert [case.patient for case in tasks.benchmark("questions", questions=path).cases] == [
        "a.png",
        None,
        "a.png",
        None,
    ]


def test_reordered_options_keep_their_truth(path):
    benchmark = tasks.reopened(tasks.benchmark("questions", questions=path))
    [question] = benchmark.reordered(benchmark.cases[0], random.Random(1)).questions
    assert question.options != tuple(SIDES)
    assert f"({question.truth[0]}) Right" in question.text
    assert benchmark.reordered(benchmark.cases[2], random.Random(1)) is None


def test_sites_that_differ_only_in_case_draw_a_warning(path, caplog):
    path.write_text("\n".join(json.dumps(LINES[0] | {"site": site}) for site in ("Oslo", "Bergen", "oslo")))
    tasks.benchmark("questions", questions=path)
    assert "'Oslo' and 'oslo' differ only in case" in caplog.text


def test_an_answer_in_the_reasoning_and_a_flat_picture_are_not_passed_over_in_silence(path):
    path.write_text("\n".join(map(json.dumps, LINES[:2])))
    replies = {"Q1": completion(None, reasoning="Answer: 2"), "Q2": "<think>Answer: A, C</think>"}
    with ScriptedEndpoint(lambda body: replies[last_text(body)[:2]]) as endpoint:
        model = "--endpoint", endpoint.url, "--model", "scripted"
        done = cxrgate("run", "questions", path, *model, "--db", path.parent / "db.duckdb", status=0)
    for warning in ("text in the reasoning field", "a reply is all reasoning", "nearly flat"):
        assert warning in done.err
