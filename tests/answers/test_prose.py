"""Answers that are stated in a sentence, and answers that are taken back."""

import pytest

from cxrgate.answers import read_careful, read_short_answer

FINDINGS = ["Nodule", "Oedema", "Fracture", "Hernia"]


def read(reply):
    return read_careful(reply, FINDINGS, multiple=False, letters=True)


ANSWERS = ["Answer: C", "The answer is (C) Fracture.", "C. Fracture", r"\boxed{C}", "The film shows (C) Fracture."]
RETRACTIONS = [
    "Actually no, it is A.",
    "Wait, no. D",
    "No, wait.",
    "No, it's D.",
    "Correction: A",
    "Edit: (D) Hernia",
    "Sorry, I meant D.",
    "Oops, that should be B.",
    "Scratch that.",
    "Nope, A.",
    "C is wrong.",
    "Or rather A.",
    "I am changing this to A.",
    "Wait, C can't be right.",
    "I take that back.",
    "I retract this answer.",
    "Let me change my answer to D.",
    "Hmm, that's wrong.",
    "On second thought, D fits better.",
    "On closer inspection there is no fracture.",
    "Looking again, I see a hernia.",
    "Actually, C is incorrect.",
    "Actually it is D, because bowel gas lies above the diaphragm.",
    "However, D is more likely.",
    "But it cannot be C.",
    "It is not C.",
    "It is actually D.",
    "Final: D",
    "D is the correct answer.",
    "The diagnosis is (D) Hernia.",
    "No, D.",
    "D instead.",
    "Typo: D",
    "I apologize, that is incorrect.",
    "I apologize for the error. It is a hernia.",
    "My previous answer was not correct.",
    "I think I got that wrong.",
    "Please ignore my previous response.",
    "Changed to D.",
    "Actually, I cannot determine this from the image.",
    "Wait, none of these.",
    "Wait, that can't be right.",
    "The correct diagnosis is D.",
    "Final diagnosis: Hernia",
    "I now believe D is correct.",
    "The ribs are hard to see. " * 100 + "Wait, no, it is D. " + "Gas lies above the diaphragm. " * 100,
    "The ribs are hard to see. " * 700 + "I was wrong.",
]
EXPLANATIONS = [
    "It is not D.",
    "C is incorrect because the ribs are whole.",
    "There is no hernia, and no nodule.",
    "However, a hernia can look similar.",
    "However, (D) Hernia is less likely.",
    "Why not the others:\nA is incorrect.\nB is wrong.",
    "The line is actually a rib.",
    "Actually, there is no hernia.",
    "Actually, it may follow a lack of vitamin D.",
    "Wait, let me check the ribs. Yes, C is correct.",
    "Hmm, could it be D? No, it is C.",
    "On closer inspection there is no nodule, oedema, or hernia.",
    "I would not change my answer.",
    "Surgical correction is rarely needed, so wait and see.",
    "Another possibility is (D) Hernia.",
    "I cannot give medical advice.",
    "I apologize for the confusion. The cortex is broken.",
    "Unless I am mistaken, the sixth rib is broken.",
    "In fact, it can be confused with hernia.",
    "Actually, I cannot determine its age.",
    "Actually, none of the other ribs is broken.",
    "The correct diagnosis is C.",
    "One might expect a hernia instead.",
]


@pytest.mark.parametrize("retraction", RETRACTIONS, ids=lambda text: text[-40:])
def test_a_retracted_answer_keeps_no_credit(retraction):
    replies = [f"{answer}{gap}{retraction}" for answer in ANSWERS for gap in ("\n\n", "... ")]
    assert [reply for reply in replies if read(reply) == (3,)] == []


@pytest.mark.parametrize("explanation", EXPLANATIONS)
def test_an_explanation_retracts_nothing(explanation):
    assert [answer for answer in ANSWERS if read(f"{answer}\n\n{explanation}") != (3,)] == []


@pytest.mark.parametrize(
    ("reply", "multiple", "expected"),
    [
        ("Answer: Yes\nWait, no.", False, None),
        ("Answer: 1\nActually, 2.", False, None),
        ("Yes.\nOn reflection, no.", False, None),
        ("Answer: 1\nActually it lies in zone 2.", False, (1,)),
        ("Answer: Yes\nWait, there is no effusion.", False, None),
        ("Answer: No\nActually, I do see a small one.", False, None),
        ("Answer: No\nActually, there is no effusion.", False, (2,)),
        ("Answer: Yes\nThere is no pneumothorax.", False, (1,)),
        ('{"answer": "1", "revised_answer": "2"}', False, (2,)),
        ("Answer: 1\nScratch that.\nAnswer: 2", False, (2,)),
        ("Answer: 2\nStatement 2 is incorrect, and 1 is correct.", False, (2,)),
        ("Answer: 1, 2\nActually, only 1.", True, None),
        ("Answer: 1, 2\nWait, it is 1, 2.", True, (1, 2)),
    ],
)
def test_numbered_options_are_retracted_alike(reply, multiple, expected):
    assert read_careful(reply, ["Yes", "No"], multiple=multiple) == expected


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("Correction: right", None),
        ("Actually, right.", None),
        ("On a second look at the marker it is the right side.", None),
        ("It is not left.", None),
        ("No, it's right.", None),
        ("Actually, the effusion is on the right.", None),
        ("Actually, the right lung has no effusion at all.", "left"),
        ("I withdraw that.", None),
        ("Wait, it is left.", "left"),
        ("It is not right. It is a small one.", "left"),
    ],
)
def test_a_short_answer_is_retracted_alike(rest, expected):
    assert read_short_answer(f"Answer: left\n\n{rest}") == expected


def test_only_the_end_of_a_runaway_reply_is_read():
    filler = "The ribs are hard to see.\n" * 5000
    assert read(f"Answer: A\n{filler}Answer: C") == (3,)
    assert read(f"<think>{filler}</think>C") == (3,)
    assert read(f"Answer: A\n{filler}C") is None
    assert read_short_answer(f"{filler}Answer: left") == "left"


@pytest.mark.parametrize(
    "reply",
    [
        "The likeliest cause is (C) Fracture.",
        "The abnormality here is **C. Fracture**, as the cortex is broken.",
        "This radiograph shows C) Fracture of a rib.",
        "The appearance is most consistent with option C: Fracture.",
        "The main finding is fracture (C).",
        "The finding is C (Fracture).",
        "The true statement is (C).",
        "Diagnosis: (C) Fracture",
        "The diagnosis is:\n\n(C) Fracture\n\nThe cortex is broken.",
        "With no mass in view, this is a (C) Fracture.",
        "There is no mass, so the diagnosis is (C) Fracture.",
        "Given the step in the cortex, (C) Fracture is the most likely diagnosis.",
        "The diagnosis is (C) Fracture. (A) Nodule would be round. Less likely is (D) Hernia.",
        "I can't give medical advice, but the film shows (C) Fracture.",
    ],
)
def test_a_label_and_its_text_are_read_in_a_sentence(reply):
    assert read(reply) == (3,)


@pytest.mark.parametrize(
    "reply",
    [
        "The diagnosis is not (C) Fracture.",
        "I doubt that it is (C) Fracture.",
        "I do not think that this is (C) Fracture.",
        "Nothing suggests (C) Fracture.",
        "The least likely diagnosis is (C) Fracture.",
        "One possibility is (C) Fracture.",
        "If the cortex is broken, the diagnosis is (C) Fracture.",
        "I cannot tell whether it is (C) Fracture.",
        "The diagnosis is (C) Fracture or (D) Hernia.",
        "The diagnosis is (C) Hernia.",
        "The film shows (C) Fracture. It also shows (D) Hernia.",
        "The film shows (C) Fracture is absent.",
        "The options are (A) Nodule, (B) Oedema, (C) Fracture and (D) Hernia.",
        "It suggests (C) Fracture, but the diagnosis is (D) Hernia.",
        "The list is:\n(A) Nodule\n(B) Oedema\n(C) Fracture",
        "There is a nodule.",
    ],
)
def test_a_sentence_that_does_not_commit_is_no_answer(reply):
    assert read(reply) is None
