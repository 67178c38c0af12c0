"""Questions as public benchmarks lay them out, in JSON and in tables."""

import csv
import json

import pytest

from cxrgate.errors import InputError
from cxrgate.task import json_input
from cxrgate.tasks.chexpercept.json_file import read_entries
from cxrgate.tasks.questions.file import read_questions

LOBES = ("Upper", "Middle", "Lower")
ASKED = {"image": "a.png", "question": "Which lobe?"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.png").write_bytes(b"x")
    return tmp_path


def as_json(folder, *lines):
    (path := folder / "questions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return read_questions(path)


def as_table(folder, *lines, delimiter=",", name="questions.csv"):
    with (folder / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list({key: None for line in lines for key in line}), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(lines)
    return read_questions(folder / name)


def keyed(pattern, labels="abc"):
    return {pattern.format(label): text for label, text in zip(labels, LOBES, strict=True)}


@pytest.mark.parametrize("read", [as_json, as_table])
@pytest.mark.parametrize("answer", [{"answer": "Middle"}, {"answer": "B) Middle"}, {"answerKey": "B"}], ids=str)
@pytest.mark.parametrize(
    "layout",
    [
        keyed("Choice {}", "ABC") | {"Choice D": ""},
        {f"Choice {label}": f" {label}:{text} " for label, text in zip("ABC", LOBES, strict=True)},
        *map(keyed, ["{}", "({})", "op{}", "option_{}", "opt-{}", "answer_{}", "answer choice {}"]),
        keyed("option{}", "123"),
        {"choices": [{"label": label, "text": text} for label, text in keyed("{}").items()]},
        {"choices": [{label: text} for label, text in keyed("{}").items()]},
        {"choices": {"text": list(LOBES), "label": list("ABC")}},
        {"options": keyed("{}") | {"d": None}},
        {"options": list(LOBES)},
        {"options": "A. Upper, B. Middle, C. Lower"},
        {"options": "Upper | Middle | Lower"},
    ],
    ids=lambda layout: str(layout)[:36],
)
def test_options_are_shown_whatever_their_layout(folder, read, layout, answer):
    [entry] = read(folder, ASKED | layout | answer)
    [question] = entry.questions
    assert (question.options, question.truth, entry.attributes) == (LOBES, (2,), {})
    assert ") Lower" in question.text


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"distractors": ["Upper", "Lower"]}, "options seem to be in distractors"),
        ({"wrong_answer_1": "Upper", "wrong_answer_2": "Lower"}, "options seem to be in wrong_answer_1"),
        ({"mc_options": "Upper, Middle"}, "options seem to be in mc_options"),
        ({"meta": {"choices": list(LOBES)}}, "options seem to be in meta"),
        ({"question": "Which lobe? (a) Upper (b) Middle"}, "in the question's text"),
        ({"question": "Which?\nA:Upper\nB:Middle", "answer": "B. Middle"}, "in the question's text"),
        ({"question": "Fluid? A. No B. Yes", "answer": "yes"}, "in the question's text"),
        ({"answer": "(B) Middle"}, "has a label"),
        ({"answer_label": "B"}, "no 'options'"),
        ({"question_type": "multiple-choice"}, "marked as multiple choice"),
        (keyed("Choice {}") | {"answer_label": "C"}, "name different options"),
        (keyed("option_{}", "012"), "must run"),
        (keyed("op{}", "abd"), "must run"),
        (keyed("op{}") | {"answer": None, "cop": 1}, "counts from 0 in some files"),
    ],
)
def test_a_choice_that_cannot_be_shown_is_refused(folder, change, problem):
    with pytest.raises(InputError, match=problem):
        as_json(folder, ASKED | {"answer": "Middle"} | change)


@pytest.mark.parametrize(
    ("change", "warns"),
    [
        ({"answer": "B"}, True),
        ({"answer": "B. Middle"}, True),
        ({"answer": "(2) Middle"}, True),
        ({"answer": "B - Middle"}, True),
        ({"mcq": "A) Upper B) Middle"}, True),
        ({"picks": list(LOBES)}, True),
        (keyed("ending{}", "012"), True),
        ({"answer": list(LOBES), "label": 1}, True),
        ({"answer": "B", "type": "exact"}, False),
        ({"answer": "E. coli", "x": 3, "y": 4, "image_id": 7, "choice_type": "none", "num_options": 0}, False),
    ],
)
def test_a_weaker_sign_of_options_draws_a_warning(folder, caplog, change, warns):
    [entry] = as_json(folder, ASKED | {"answer": "Middle"} | change)
    assert entry.questions[0].accepted
    assert ("may be multiple choice. On line 1" in caplog.text) == warns


@pytest.mark.parametrize(("delimiter", "name"), [(",", "q.csv"), ("\t", "q.tsv"), (";", "q.txt")])
def test_a_table_reads_as_the_same_lines_of_json(folder, delimiter, name):
    lines = [
        ASKED | {"id": "007", "A": "None", "B": "Left, and right", "answer": "None", "view": "PA"},
        ASKED | {"id": "8", "question": 'Is the "tip"\nlow?', "answer": "No"},
        ASKED | {"id": "9", "image": ["a.png", "a.png"], "answer": ["LLL", "left lower lobe"]},
    ]
    assert as_table(folder, *lines, delimiter=delimiter, name=name) == as_json(folder, *lines)


def test_a_tables_faults_are_named_by_row_or_column(folder):
    with pytest.raises(InputError, match=r"row 3: .*not a list that can be read"):
        as_table(folder, ASKED | {"answer": "no"}, ASKED | {"answer": "['left' 'right']"})
    with pytest.raises(InputError, match="needs a column called 'question'; its columns are image, query"):
        as_table(folder, {"image": "a.png", "query": "Which?"})


@pytest.mark.parametrize("read", [read_questions, read_entries])
def test_json_beyond_the_limits_is_refused(folder, read):
    def nested(depth):
        path.write_text(json.dumps(ASKED | {"answer": "no"})[:-1] + f', "x": {"[" * (depth - 1)}{"]" * (depth - 1)}}}')
        return read(path)

    path = folder / "file.json"
    assert nested(json_input.MAX_DEPTH)
    for depth in (json_input.MAX_DEPTH + 1, 1_000_000):
        with pytest.raises(InputError, match="limit of 64 levels"):
            nested(depth)
    with path.open("wb") as file:
        file.truncate(json_input.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 256 MiB"):
        read(path)
