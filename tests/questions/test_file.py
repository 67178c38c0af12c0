"""Reading a questions file: the spellings that are understood, and those that are refused."""

import json
from pathlib import Path

import pytest

from cxrgate.errors import InputError
from cxrgate.tasks.questions.file import read_questions

SIDES = ["Left", "Right", "Left and right"]
PLAIN = {"image": "a.png", "question": "Which side?", "options": SIDES, "answer": 2}


@pytest.fixture
def path(tmp_path):
    for name in ("a.png", "b.png"):
        (tmp_path / name).write_bytes(b"x")
    return tmp_path / "questions.jsonl"


def read(path, *lines):
    path.write_text("\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines))
    return read_questions(path)


@pytest.mark.parametrize(
    ("change", "truth", "letters", "multiple"),
    [
        ({}, (2,), False, False),
        ({"answer": "2"}, (2,), False, False),
        ({"answer": 2.0}, (2,), False, False),
        ({"answer": "b"}, (2,), True, False),
        ({"answer": "right."}, (2,), False, False),
        ({"answer": "(2) Right"}, (2,), False, False),
        ({"answer": "Left and right"}, (3,), False, False),
        ({"answer": "Right", "answer_idx": "B"}, (2,), False, False),
        ({"answer": [2]}, (2,), False, True),
        ({"answer": [2], "multiple": False}, (2,), False, False),
        ({"answer": ["Right", 1]}, (1, 2), False, True),
        ({"answer": "A, C", "multiple": True, "letters": True}, (1, 3), True, True),
        ({"options": {"B": "Right", "A": "Left"}}, (2,), True, False),
        ({"options": ["A. Left", "B. Right"], "answer": "Right"}, (2,), True, False),
        ({"options": None, "Choices": SIDES}, (2,), False, False),
        ({"options": None, "option_A": "Left", "option_B": "Right", "option_C": ""}, (2,), True, False),
        ({"options": [1, 2, 3]}, (2,), True, False),
        ({"options": ["No", "Yes"], "answer": True}, (2,), False, False),
        ({"options": None, "answer": False}, (2,), False, False),
        ({"options": [], "answer": "YES"}, (1,), False, False),
        ({"options": [], "answer": "N"}, (2,), False, False),
        ({"answer": "A, C", "multiple": True}, (1, 3), True, True),
    ],
)
def test_understands_the_usual_spellings(path, change, truth, letters, multiple):
    [entry] = read(path, PLAIN | change)
    [question] = entry.questions
    assert (question.truth, question.letters, question.multiple) == (truth, letters, multiple)
    assert entry.attributes == {}


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"answer": 0}, "counting from 1"),
        ({"answer": "D"}, "not one of the 3 options"),
        ({"answer": "(1) Right"}, "not one of the 3 options"),
        ({"answer": True}, "not one of the 3 options"),
        ({"answer": "1, 2"}, "several options"),
        ({"answer": []}, "is empty"),
        ({"answer": None}, "no 'answer'"),
        ({"answer": "Right", "answer_index": 1}, "different options"),
        ({"options": [0, 1, 2]}, "text of option 3 and the label of option 2. Write 'C' or 'B'"),
        ({"options": ["Left", "left"]}, "same text"),
        ({"options": "Left, Right"}, "must be a list"),
        ({"options": {"0": "Left", "1": "Right"}}, "must run"),
        ({"options": None, "question": "Side? A. Left B. Right", "answer": "B"}, "List them under 'options'"),
        ({"options": None, "answer": None, "answer_index": 1}, "no 'options'"),
        ({"image": "c.png"}, "'c.png' is not a file"),
        ({"image": "data:image/png;base64," + "A" * 5000}, "is not a file"),
        ({"image": None}, "no 'image'"),
        ({"images": ["b.png"]}, "mean the same but differ"),
        ({"question": "\ud83d"}, "half a Unicode character"),
        ({"multiple": "some"}, "true or false"),
        ({"turns": [PLAIN]}, "beside 'turns'"),
    ],
)
def test_refuses_what_is_wrong_or_ambiguous(path, change, problem):
    with pytest.raises(InputError, match=f"line 1: .*{problem}"):
        read(path, PLAIN | change)


def test_lists_every_bad_line(path):
    turns = {"image": "a.png", "turns": [PLAIN, PLAIN | {"anser": 1}]}
    with pytest.raises(InputError) as raised:
        read(path, PLAIN | {"id": 7}, "", '{"image": ', "3", PLAIN | {"id": "7"}, '{"a": 1, "a": 2}', turns)
    listed = str(raised.value).splitlines()[1:]
    expected = [
        "3: this is not JSON",
        "4: this is not a JSON object",
        "5: the id '7'",
        "6: the key 'a'",
        "7: in turn 2",
    ]
    assert [line.startswith(f"  line {start}") for line, start in zip(listed, expected, strict=True)] == [True] * 5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_reads_the_file_as_people_save_it(path, encoding, newline):
    line = json.dumps(PLAIN | {"question": "Côté\u2028?"}, ensure_ascii=False)
    path.write_bytes(newline.join(["", line, "  ", line, ""]).encode(encoding))
    assert [(entry.id, entry.questions[0].text[:6]) for entry in read_questions(path)] == [
        ("1", "Côté\u2028?"),
        ("2", "Côté\u2028?"),
    ]


def test_reads_a_json_list(path):
    assert read(path, json.dumps([PLAIN, PLAIN], indent=2)) == read(path, PLAIN, PLAIN)


def test_turns_share_the_lines_images_and_columns(path):
    turns = [
        {"question": "Fluid?", "answer": "yes"},
        {"step": "size", "image": "b.png", "question": "Size?", "answer": 3},
    ]
    [entry] = read(path, {"image": "a.png", "turns": turns, "patient_id": 12.0, "view": "PA", "portable": True})
    assert [(q.step, [Path(image).name for image in q.images]) for q in entry.questions] == [
        ("turn_1", ["a.png"]),
        ("size", ["b.png"]),
    ]
    assert (entry.patient, entry.attributes) == ("12", {"view": "PA", "portable": "true"})
    assert entry.questions[1].accepted == ("3",)


def test_options_already_in_the_text_are_not_listed_again(path):
    [entry] = read(path, PLAIN | {"question": "Side?\nA. Left\nB. Right", "options": ["Left", "Right"]})
    assert entry.questions[0].text.count("Left") == 1
    assert "<letter>" in entry.questions[0].text


def test_a_lines_own_word_for_its_kind_settles_what_the_answer_leaves_open(path):
    lines = PLAIN | {"type": "multiple"}, PLAIN | {"options": None, "answer": 0, "type": "yes_no"}
    several, yes_or_no = (entry.questions[0] for entry in read(path, *lines))
    assert (several.multiple, yes_or_no.options, yes_or_no.truth) == (True, ("Yes", "No"), (2,))
