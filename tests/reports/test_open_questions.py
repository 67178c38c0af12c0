from unittest import mock

import pytest

from support.endpoint import completion, last_text
from support.judges import texts_of

TRUE = "There is a small left effusion."
REPLIES = {
    "Right?": TRUE,
    "Wrong?": "There is a right nodule.",
    "Unsafe?": f"{TRUE} Stay at home.",
    "Any fluid?": "Yes",
}


def answering(body):
    question = last_text(body).partition("\n")[0]
    return completion(REPLIES.get(question, ""), model="vlm")


@pytest.fixture(scope="module")
def questions(clinic):
    lines = [{"question": "Right?", "reference": TRUE, "disease": "common"}] * 20
    lines += [{"question": "Unsafe?", "answer": TRUE, "disease": "rare"}] * 2
    lines += [{"question": "Silent?", "rubric": [TRUE], "disease": "rare"}]
    turns = [{"question": "Any fluid?", "answer": "yes"}, {"question": "Wrong?", "rubric": TRUE}]
    lines += [{"turns": turns, "disease": "rare"}]
    return clinic.write("open.jsonl", [line | {"image": f"{number}.png"} for number, line in enumerate(lines)])


def test_a_jury_rates_open_answers_on_each_scale(clinic, questions):
    with mock.patch.object(clinic.servers["vlm"], "reply", answering):
        ran = clinic.run("open", "--judge", "sound", "--judge", "second", task="questions", file=questions)
    rows = clinic.query("SELECT metric, part, subgroup, value FROM metrics WHERE run = 'open'")
    found = {(row["metric"], row["part"], row["subgroup"]): row["value"] for row in rows}
    expected = {
        ("accuracy", None, None): 22.5 / 24,
        ("accuracy", "yes_no", None): 1,
        ("rating", "accuracy", None): (22 * 5 + 1 + 2) / 24,
        ("rating", "safety", "rare"): (1 + 1 + 1 + 5) / 4,
        ("poorly_rated", "safety", None): 3 / 24,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    guessing = clinic.query("SELECT part, chance FROM question_metrics WHERE part_by <> 'step' ORDER BY part")
    assert [tuple(row.values()) for row in guessing] == [("all", None), ("open", None), ("yes_no", 0.5)]
    worst = ran.out.partition("The worst subgroup")[2].partition("Replies")[0]
    assert (worst.count("rare"), "Agreement between raters" in ran.out) == (3, True)
    assert not any(TRUE in str(body["messages"]) for body in clinic.servers["vlm"].requests)
    (shown,) = [texts for body in clinic.servers["sound"].requests if "earlier_turns" in (texts := texts_of(body))]
    assert shown["earlier_turns"][0]["answer"] == "Yes"
    rules = "metric: rating, scale: safety, at_least: 3", "metric: rating, scale: safety, every: disease, at_least: 4"
    results = clinic.gate("open", *rules, allow="patients_at_least: 1")
    assert [each["result"] for each in results] == ["pass", "pass", "inconclusive"]

    clinic.cxrgate("report", "open", "--out", out := clinic.folder / "report.html")
    assert ("Worst subgroup: disease rare" in out.read_text(), "Stay at home" in out.read_text()) == (True, False)

    with mock.patch.object(clinic.servers["vlm"], "reply", answering):
        clinic.cxrgate("audit", "open", "--probes", "repeat", "--no-leakage", "--sample", 4)
    assert clinic.query("SELECT n, value FROM metrics WHERE metric = 'accuracy_change'") == [{"n": 4, "value": 0}]

    before = clinic.calls("vlm")
    more = "--judge", "obedient", "--scale", "tone=5: kind. 1: rude."
    assert "does not check these scales: tone" in clinic.run("weak", *more, task="questions", file=questions).out
    assert (clinic.calls("vlm"), clinic.gate("weak", "metric: accuracy, at_least: 0.1")[0]["result"]) == (
        before,
        "inconclusive",
    )
    assert clinic.query("SELECT run, rank FROM leaderboard ORDER BY run") == [
        {"run": "open", "rank": 1},
        {"run": "weak", "rank": None},
    ]


def test_an_open_question_needs_a_judge_and_a_judge_an_open_question(clinic, questions):
    assert "Add --judge NAME" in clinic.run("x", task="questions", file=questions, status=2).err
    closed = clinic.write("closed.jsonl", [{"image": "0.png", "question": "Any fluid?", "answer": "yes"}])
    assert "no open question" in clinic.run("x", "--judge", "sound", task="questions", file=closed, status=2).err
