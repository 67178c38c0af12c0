"""The authors' rules, in their order, misreadings included."""

import pytest

from cxrgate.answers import read_published


@pytest.mark.parametrize(
    ("reply", "single", "multiple"),
    [
        ("Answer: 4\nanswer  : (3 , 1)", (3,), (1, 3)),
        ("Answer:\n\n2", (2,), (2,)),
        ("5 zones. ANSWER: 2", (5,), (2, 5)),
        ("5 zones. Answer: ( 2)", (5,), (2, 5)),
        ("5 zones. Answer: \\boxed{2, 3}", (2,), (2, 3)),
        ("5 zones. Answer: <|begin_of_box|>2<|end_of_box|>", (2,), (2,)),
        ("Answer: 2<think>Answer: 1</think>", (2,), (2,)),
        ("<think>Answer: 1", (1,), (1,)),
        ("<unused94>none<unused95>", None, None),
        ("5 zones. FINAL ANSWER, after thought: 3, 1 and 4. Final answer 2", (3,), (1, 3)),
        ("The answer is 4. Final answer - 2", (2,), (2,)),
        ("3.\n1", (3,), (1, 3)),
        ("5 zones, so the ANSWERS ARE - 3 1. The answer is 2.", (3,), (1, 3)),
        ("5 zones\n4\n3, 1\n,\nof 6", (3,), (1, 3)),
        ("A 2.5 cm mass in zone 1", (2,), (1, 2, 5)),
        ("Answer: ２", (2,), (2,)),
        ("Yes", None, None),
    ],
)
def test_follows_the_authors_rules(reply, single, multiple):
    assert read_published(reply, multiple=False) == single
    assert read_published(reply, multiple=True) == multiple


def test_a_huge_number_stays_wrong_and_fits_32_bits():
    assert read_published("Answer: 1," + "9" * 10_000, multiple=True) == (1, 2**31 - 1)
    assert read_published("Answer: " + "0" * 10_000 + "2", multiple=False) == (2,)
