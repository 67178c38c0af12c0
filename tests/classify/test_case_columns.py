import tracemalloc
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrgate.options import RunOptions
from cxrgate.runs.planning import data_sha256, make_plan
from cxrgate.task.case_columns import changing, packed
from cxrgate.task.cohort import Cohort
from cxrgate.tasks.classify.cases import ClassifyCase, make_cases


def cases_of(size):
    cohort = Cohort(
        ids=[f"{size - row}.png" for row in range(size)],
        patients=[f"p{row // 3}" if row % 5 else "" for row in range(size)],
        studies=[""] * size,
        sites=[["north", "", "süd"][row // 6 % 3] for row in range(size)],
        classes=["A", "B"],
        labels=np.array([[row % 2, row % 3 - 1] for row in range(size)], np.int8),
        attributes={"sex": pa.chunked_array([[["F", "", "M"][row % 3] for row in range(size)]])},
    )
    images = [tuple(f"/a/long/way/to/the/images/{row}-{view}" for view in range(1 + row % 2)) for row in range(size)]
    return make_cases(cohort, ["B", "A"], images)


@settings(derandomize=True, max_examples=200)
@given(st.text("a/é", max_size=3), st.lists(st.text("ab/\0é\udc80😀", max_size=4)))
def test_packed_texts_come_back_as_they_were(start, ends):
    texts = [start + end for end in ends]
    assert list(map(packed(texts), range(len(texts)))) == texts


def test_a_case_is_made_from_its_row():
    cases = cases_of(20)
    images = ("/a/long/way/to/the/images/15-0", "/a/long/way/to/the/images/15-1")
    expected = ClassifyCase(
        id="5.png", row=15, site="süd", stratum="süd", attributes={"sex": "F"}, labels=b"\xff\1", images=images, calls=2
    )
    assert cases[15] == cases[-5] == cases[3::4][3] == list(cases)[15] == expected
    assert (cases[7].patient, cases[7].site, cases[7].attributes) == ("p2", None, {})
    assert list(changing(cases, "labels", lambda labels: labels[1:])) == changing(
        list(cases), "labels", lambda labels: labels[1:]
    )


@pytest.mark.parametrize("options", [{}, {"limit": 7}, {"shard": (1, 3)}, {"limit": 30, "shard": (0, 2)}])
def test_columns_are_planned_as_a_list_is(options):
    cases = cases_of(60)
    ours, plain = (
        make_plan(SimpleNamespace(cases=each, always_grouped=(), never_grouped=(), left_out={}), RunOptions(**options))
        for each in (cases, list(cases))
    )
    assert len(ours.cases) > 0
    assert vars(ours) | {"cases": list(ours.cases)} == vars(plain)


def test_the_hash_that_stored_runs_resume_by_stays_the_same():
    assert data_sha256(cases_of(20)) == "7f88504fbec7fe86d6c79295d6f01f4d83208c398fb79ee6f9f16748475159fe"


def test_a_case_takes_little_more_than_its_text():
    cases_of(1)
    tracemalloc.start()
    try:
        cases = cases_of(5000)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 150 * len(cases)
