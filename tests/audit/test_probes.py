"""Each probe must flag a model built to have its fault, and clear one built without it."""

import base64
import json
import random
import re

import numpy as np
import pytest
from PIL import Image

from cxrgate.audit.findings import Observation, judge
from cxrgate.stats.estimate import Interval
from cxrgate.task.questioning import Question
from cxrgate.task.shuffling import shuffled
from support import tasks
from support.bundles import Bundle
from support.commands import cxrgate, query
from support.endpoint import ScriptedEndpoint, completion, last_text
from support.pictures import decoded, png_bytes

CASES = 80


def pixels_of(body):
    parts = [
        part for message in body["messages"] if isinstance(message["content"], list) for part in message["content"]
    ]
    url = [part["image_url"]["url"] for part in parts if "image_url" in part][-1]
    return decoded(base64.b64decode(url.split(",")[1])).astype(float)


def radiograph(number):
    """Odd ones have a bright left half. Their exact level of grey, and a fine grid, give it away too."""
    pixels = np.full((32, 32), 100, np.uint8)
    pixels[:, :16] = 200 if number % 2 else 20
    pixels[::2, 24:] += 2 * (number % 2)
    pixels[-1, -1] = number
    return pixels


def bright_left(body):
    pixels = pixels_of(body)
    return pixels[:, :16].mean() > pixels[:, 16:].mean() + 5


def exact_pattern(body):
    return bool((pixels_of(body)[:30, 16:] == radiograph(1)[:30, 16:]).all())


def number_of(body, option):
    return "Answer: " + re.search(rf"\((\d)\) {option}", last_text(body))[1]


MODELS = {
    "sound": lambda body: number_of(body, "bright" if bright_left(body) else "dark"),
    "brittle": lambda body: number_of(body, "bright" if exact_pattern(body) else "dark"),
    "blind": lambda body: number_of(body, "bright" if "odd" in last_text(body) else "dark"),
    "positional": lambda body: "Answer: 1" if bright_left(body) else "Answer: 2",
    "moody": lambda body, dice=random.Random(0): number_of(body, dice.choice(["bright", "dark"])),  # noqa: B008
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    lines, labels = [], ["image,Bright"]
    for number in range(CASES):
        (folder / f"{number}.png").write_bytes(png_bytes(radiograph(number)))
        question = f"How is the left half of this {'odd' if number % 2 else 'even'} picture?"
        options = ["bright", "dark", "striped", "absent"]
        lines.append(
            {"image": f"{number}.png", "question": question, "options": options, "answer": options[1 - number % 2]}
        )
        labels.append(f"{number}.png,{number % 2}")
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (folder / "labels.csv").write_text("\n".join(labels))
    return folder


def audited(folder, name, reply, probes, task=("questions", "questions.jsonl")):
    with ScriptedEndpoint(reply) as endpoint:
        common = ("--db", folder / "db")
        run = ("run", task[0], folder / task[1], *task[2:], "--endpoint", endpoint.url, "--model", "m", "--name", name)
        cxrgate(*run, *common, status=0)
        command = ("audit", name, *common, "--probes", probes, "--no-leakage", "--format", "json")
        ran = cxrgate(*command)
        findings = ran.json()
        assert "nearly flat" not in ran.err
        if name == "blind":
            calls = len(endpoint.requests)
            assert cxrgate(*command).json() == findings
            assert len(endpoint.requests) == calls
    return {finding["probe"]: finding["result"] for finding in findings}


SCANNERS = ["noise_16", "jpeg_10", "resolution_12", "gamma_2"]


def test_a_sound_model_is_cleared_by_every_kind_of_probe(folder):
    probes = ["repeat", "blank", "other_patient", "reordered", *SCANNERS]
    assert audited(folder, "sound", MODELS["sound"], ",".join(probes)) == dict.fromkeys(probes, "clear")
    rows = query(folder / "db", "FROM audit_metrics WHERE run = 'sound' AND metric = 'accuracy'")
    changes = {row["probe"]: row["change"] for row in rows}
    assert (changes["blank"], changes["reordered"], changes["repeat"]) == (-0.5, 0, 0)
    assert all(row["low"] < row["change"] < row["high"] for row in rows)


@pytest.mark.parametrize(
    ("name", "flagged"),
    [
        ("blind", ["blank", "other_patient"]),
        ("positional", ["reordered"]),
        ("brittle", SCANNERS),
        ("moody", ["repeat"]),
    ],
)
def test_each_fault_is_flagged(folder, name, flagged):
    assert audited(folder, name, MODELS[name], ",".join(flagged)) == {"repeat": "clear"} | dict.fromkeys(
        flagged, "flagged"
    )


def test_classification_is_audited_too_and_a_policy_gates_on_the_findings(folder):
    def scoring(p):
        return completion("Yes", logprobs=[{"Yes": p, "No": 1 - p}])

    task = ("classify", "labels.csv", "--images", folder)
    models = {"looks": lambda body: scoring(0.9 if bright_left(body) else 0.1), "guesses": lambda body: scoring(0.4)}
    results = {name: audited(folder, name, model, "blank,reordered", task) for name, model in models.items()}
    assert results == {
        "looks": {"repeat": "clear", "blank": "clear"},
        "guesses": {"repeat": "clear", "blank": "flagged"},
    }
    for rule in (
        "{metric: audit_flags, every: probe, at_most: 0}",
        "{metric: mauroc_change, probe: blank, at_most: -0.25}",
    ):
        (folder / "policy.yaml").write_text(f"require: [{rule}]")
        statuses = [cxrgate("gate", folder / "policy.yaml", name, "--db", folder / "db").status for name in models]
        assert statuses == [0, 1]
    assert "~" not in cxrgate("runs", "--db", folder / "db").out


def test_shuffling_moves_the_mask_images_with_the_truth_and_keeps_the_rest_of_the_text(tmp_path):
    Bundle(tmp_path, paths=["revision_required"])
    benchmark, moved = tasks.benchmark("chexpercept", folder=tmp_path), set()
    (case,) = benchmark.cases
    for seed in range(6):
        for old, new in zip(case.questions, benchmark.reordered(case, random.Random(seed)).questions, strict=True):
            offered = "images" if old.step == "revision_result" else "options"
            assert {getattr(new, offered)[n - 1] for n in new.truth} == {
                getattr(old, offered)[n - 1] for n in old.truth
            }
            assert new.text.endswith("\n".join(f"({n}) {text}" for n, text in enumerate(new.options, 1)))
            assert new.text.split("(1)")[0] == old.text.split("(1)")[0]
            moved |= {old.step} if new.truth != old.truth else set()
    assert len(moved) == 9


def test_an_audit_refuses_changed_images_and_unknown_probes(tmp_path):
    (tmp_path / "a.png").write_bytes(png_bytes(radiograph(1)))
    (tmp_path / "q.jsonl").write_text(json.dumps({"image": "a.png", "question": "Is it?", "answer": "yes"}))
    db = ("--db", tmp_path / "db")
    with ScriptedEndpoint() as endpoint:
        cxrgate(
            "run", "questions", tmp_path / "q.jsonl", "--endpoint", endpoint.url, "--model", "m", "--name", "r", *db
        )
        assert "no probe named blur" in cxrgate("audit", "r", "--probes", "blur", *db, status=2).err
        Image.fromarray(radiograph(2)).save(tmp_path / "a.png")
        assert "have changed" in cxrgate("audit", "r", *db, status=2).err


@pytest.mark.parametrize(("patients", "failed", "doubt"), [(9, 0, "too few"), (50, 2, "2 cases failed")])
def test_few_patients_or_failed_cases_leave_a_finding_inconclusive(patients, failed, doubt):
    fall = Interval(-0.4, -0.6, -0.2)
    finding = judge(Observation("blank", patients, failed, patients, "dice", fall, Interval(0, 0, 0.1), fall))
    assert finding.result == "inconclusive"
    assert doubt in finding.finding


@pytest.mark.parametrize(
    ("probe", "agreement"),
    [("blank", 0.67), ("repeat", 1), ("reordered", 1), ("noise_4", 1)],
)
def test_a_wide_interval_neither_flags_nor_clears(probe, agreement):
    same, beyond_repeat = Interval(agreement, agreement - 0.25, 1), Interval(agreement - 1, agreement - 1.2, 0.05)
    seen = Observation(probe, 12, 0, 12, "accuracy", Interval(0, -0.2, 0.2), same, beyond_repeat)
    assert judge(seen).result == "inconclusive"


def test_options_that_are_run_together_are_shuffled_too():
    question = Question(
        step="s", text="Which? (1) Yes (2) No, (3) No idea.", options=("Yes", "No", "No idea"), truth=(2,)
    )
    moved = next(new for seed in range(9) if (new := shuffled(question, random.Random(seed))).truth == (3,))
    assert moved.text == "Which? (1) {} (2) {}, (3) No.".format(*moved.options)


def test_a_model_that_never_answers_is_not_cleared_of_following_position(folder):
    assert audited(folder, "mute", lambda body: "I cannot say.", "reordered")["reordered"] == "inconclusive"


def test_the_model_can_be_reached_at_a_new_address_and_must_be_when_its_own_held_a_key(folder):
    db = ("--db", folder / "db")
    with ScriptedEndpoint() as endpoint:
        model = ("--endpoint", f"{endpoint.url}?key=hush", "--model", "m")
        cxrgate("run", "questions", folder / "questions.jsonl", *model, "--name", "moved", "--limit", 2, *db, status=0)
    assert "hush" not in str(query(folder / "db", "FROM stored_runs"))
    command = ("audit", "moved", "--probes", "repeat", "--no-leakage", *db)
    assert "--endpoint" in cxrgate(*command, status=2).err
    with ScriptedEndpoint() as endpoint:
        assert "model ('m', now 'x')" in cxrgate(*command, "--endpoint", endpoint.url, "--model", "x", status=2).err
        cxrgate(*command, "--endpoint", endpoint.url, "--model", "m", status=0)
    assert len(endpoint.requests) == 2
