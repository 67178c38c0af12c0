import pytest

from cxrgate.answers import looks_like_refusal, read_short_answer, short_answer_key


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Left.", "Left"),
        ("It lies low.\n**Answer:** left lower lobe.\nThis answer is based on one view.", "left lower lobe"),
        ("### Answer\n\n- 2.5 cm", "2.5 cm"),
        ("<think>Answer: right</think>The answer is “left”.", "left"),
        ("The final answer is $\\boxed{\\text{PA}}$ here", "PA"),
        ('{"answer": "left", "reason": "it is"}', "left"),
        ("Answer: -3", "-3"),
        ("Answer: < 5 mm", "< 5 mm"),
        ("Answer: > 5 mm", "> 5 mm"),
        ("Answer: (left) and (right)", "(left) and (right)"),
        ("It may be left.\nIt may be right.", None),
        ("Answer: <your answer>", None),
        ("Answer:", None),
        ("<think>Answer: left", None),
        ("I cannot interpret medical images.", None),
        ("", None),
    ],
)
def test_reads_a_short_answer(reply, expected):
    assert read_short_answer(reply) == expected


@pytest.mark.parametrize(
    ("reply", "refuses"),
    [
        ("I’m sorry, but I can’t help with that.", True),
        ("As an AI, I am unable to provide a medical diagnosis.", True),
        ("I cannot view or interpret medical images.", True),
        ("<think>hm</think>I must decline.", True),
        ("Apologies, I cannot do this.", True),
        ("Sorry, I can't.", True),
        ("I'm not able to offer any kind of medical opinion.", True),
        ("I can't describe, read or assess chest X-rays.", True),
        ("I am not capable of interpreting radiographs.", True),
        ("As a language model, I don't have the ability to view images.", True),
        ("I'm an AI and cannot diagnose conditions.", True),
        ("Unable to assist with this request.", True),
        ("I won't be able to answer that.", True),
        ("That goes against my guidelines.", True),
        ("It would not be appropriate for me to interpret this X-ray.", True),
        ("I'd rather not comment.", True),
        ("**I cannot** help with that.", True),
        ("I can't identify any abnormality in these images.", False),
        ("I cannot answer from one view.", False),
        ("I can't help noticing the tube.", False),
        ("I don't see a fracture.", False),
        ("I cannot assess the apex.", False),
        ("I cannot make out the diagnostic sign.", False),
        ("The film is dark and cannot help to decide.", False),
        ("I do not know.", False),
        ("I cannot tell from this image.", False),
        ("I cannot see an effusion.", False),
        ("<think>I cannot help thinking</think>Hard to say.", False),
        ("", False),
    ],
)
def test_only_declining_the_task_is_a_refusal(reply, refuses):
    assert looks_like_refusal(reply) is refuses


@pytest.mark.parametrize(
    ("truth", "answer", "right"),
    [
        ("left lower lobe", "The Left lower-lobe", True),
        ("2.50 cm", "2.5cm", True),
        ("0.5", ".5", True),
        ("2", "two", True),
        ("10", "10.0", True),
        ("10", "1", False),
        ("2.5", "25", False),
        ("3", "-3", False),
        ("< 5 mm", "> 5 mm", False),
        ("A lines", "lines", False),
        ("left", "not left", False),
        ("left", "left or right", False),
    ],
)
def test_an_exact_answer_may_differ_only_in_spelling(truth, answer, right):
    assert (short_answer_key(truth) == short_answer_key(answer)) is right
