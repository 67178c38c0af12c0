"""What holds for any reply."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrgate.answers import looks_like_refusal, read_careful, read_published, read_short_answer

POINTS = ["red point", "orange point", "yellow point", "green point", "None"]
PIECES = [
    *["Answer", "answer is", "final answer", ":", " ", "\n", ",", ".", "(", ")", "{", "}", '"', "-", "**", "?"],
    *["1", "2", "7", "A", "or", "and", "not", "red", "point", "None", "option", "is correct", "٣", "²", "9" * 12],
    *["<think>", "</think>", "\\boxed{", "<answer>", "</answer>", "<|begin_of_box|>", "<|end_of_box|>"],
]
replies = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)
choices = st.lists(st.integers(1, 5), min_size=1, max_size=5, unique=True)
seeded = settings(derandomize=True, max_examples=120, deadline=None)


@seeded
@given(replies, st.lists(replies, max_size=4) | st.just(POINTS), st.booleans(), st.booleans())
def test_a_reading_is_sorted_and_in_range(reply, options, multiple, letters):
    careful = read_careful(reply, options, multiple=multiple, letters=letters)
    published = read_published(reply, multiple=multiple)
    for numbers, allowed in [(careful, range(1, len(options) + 1)), (published, range(2**31))]:
        if numbers is not None:
            assert list(numbers) == sorted(set(numbers))
            assert all(number in allowed for number in numbers)
            assert len(numbers) == 1 or (multiple and numbers)
    assert read_short_answer(reply) != ""


@seeded
@given(replies, choices)
def test_the_requested_last_line_decides_whatever_came_before(reasoning, numbers):
    reply = f"<think>{reasoning}</think>\nAnswer: {','.join(map(str, numbers))}"
    assert read_careful(reply, POINTS, multiple=True) == tuple(sorted(numbers))
    assert read_published(reply, multiple=True) == tuple(sorted(numbers))


@seeded
@given(
    choices,
    st.sampled_from(["{n}", "({n})", "**{n}**", "Option {n}", "{text}", "({n}) {text}", "{n} ({text})", "{n}. {text}"]),
    st.sampled_from([",", ", ", " and ", ", and ", "; ", " & ", " + ", "\n", "\n- "]),
    st.sampled_from(["Answer: {}", "## Answer\n{}", "<answer>{}</answer>", "In 2 views, the answer is {}.", "{}"]),
)
def test_any_spelling_of_a_choice_reads_back(numbers, item, joiner, frame):
    listed = joiner.join(item.format(n=number, text=POINTS[number - 1]) for number in numbers)
    assert read_careful(frame.format(listed), POINTS, multiple=True) == tuple(sorted(numbers))


@seeded
@given(replies)
def test_unfinished_reasoning_has_no_answer(reasoning):
    assert read_careful("<think>" + reasoning.replace("</think>", "_"), POINTS, multiple=True) is None


@pytest.mark.parametrize("unit", ["wait, no ", "it is ", "is (1) ", ". ", " ", "actually red point "])
def test_a_megabyte_after_the_answer_is_read(unit):
    reply = "Answer: 1\nx " + unit * (1_000_000 // len(unit)) + "\nI was wrong."
    assert read_careful(reply, POINTS, multiple=True) is read_short_answer(reply) is None


# Each would take hours if any step were quadratic.
@pytest.mark.parametrize(
    "unit",
    ["9", " ", "1,", "(", "Answer: ", "final answer ", "<think>", "<|begin_of_box|>", "\\boxed{", "\u0301\u0316"],
)
def test_a_megabyte_of_anything_is_read(unit):
    noise = "x" + unit * (1_000_000 // len(unit))
    reply = noise + "</think>x\nAnswer: 2"
    assert read_careful(reply, POINTS, multiple=True) == read_published(reply, multiple=True) == (2,)
    assert read_careful(noise + "x", POINTS, multiple=True) is None
    assert not looks_like_refusal(noise)
