"""Scores that are not probabilities: a declared range, advice for an undeclared one, and yes/no flags."""

import math

import numpy as np
import pytest

from cxrgate.errors import InputError
from cxrgate.runs.flags import flag_notes
from cxrgate.tables.predictions import Predictions
from support import tasks
from support.scored import add_classification, add_conversations, empty_database, noisy_scores


def table(cells):
    return "image,Mass\n" + "".join(f"i{at},{cell}\n" for at, cell in enumerate(cells))


def read(work, cells, **declared):
    return Predictions(work.write("scores.csv", table(cells)), **declared).scores(["Mass"])[:, 0].tolist()


@pytest.mark.parametrize(
    ("score_range", "cells", "expected"),
    [
        ((0, 100), [0, 37, 100, 1e-30], [0, 0.37, 1, 1e-30 / 100]),
        ((0, 100), [at / 10 for at in range(1001)], [at / 1000 for at in range(1001)]),
        ((1, 5), [1, 2, 5], [0, 0.25, 1]),
        ((-1, 1), [at / 100 for at in range(-100, 101)], [at / 200 for at in range(201)]),
    ],
)
def test_a_declared_range_gives_exactly_the_probabilities_that_were_meant(work, caplog, score_range, cells, expected):
    *scores, blank = read(work, [*cells, ""], score_range=score_range)
    assert scores == expected
    assert math.isnan(blank)
    assert not caplog.text


def test_a_run_records_its_range_and_has_thresholds_from_0_to_1(work):
    files = work.write("labels.csv", table([1, 1, 0, 0])), work.write("scores.csv", table([90, 37, 36, 5]))
    tasks.import_into(work.db, "classify", labels=files[0], predictions=files[1], threshold=0.37, score_range=(0, 100))
    assert work.sql("SELECT sensitivity, specificity FROM class_metrics") == [(1, 1)]
    assert work.sql("SELECT settings['scores_are'] FROM runs") == [("0 to 100",)]
    assert Predictions(files[1], score_range=(0.0, 1.0)).kind == "probabilities"
    with pytest.raises(InputError, match=r"--threshold 50 is not a number from 0 to 1.*50 of 100 is 0\.5"):
        tasks.import_into(
            work.db, "classify", labels=files[0], predictions=files[1], threshold="50", score_range=(0, 100)
        )


@pytest.mark.parametrize("score_range", [(5, 5), (100, 0), (0, math.inf), (math.nan, 1), (-1e308, 1e308)])
def test_a_range_is_finite_and_rises(work, score_range):
    with pytest.raises(InputError, match="two finite numbers, the lower first"):
        read(work, [1], score_range=score_range)


@pytest.mark.parametrize(
    ("cells", "declared", "advice"),
    [
        ([0.5, 37.5, 99], {}, r"row 3.*'37.5' is outside \[0, 1\].*from 0.5 to 99.* add --score-range 0:100\.$"),
        ([3, 870], {}, r"add --score-range 0:1000\.$"),
        ([1, 3, 5], {}, r"add --score-range 1:5\.$"),
        ([-0.8, 0.9], {}, "add --score-range -1:1; if they are logits"),
        ([-1, 0.2, 0.9], {}, "If -1 marks a missing score"),
        ([-6.2, 3.1], {}, "If they are logits, add --logits"),
        ([0, 20, 3000, 4095], {}, "--score-range LOW:HIGH; a missing score is a blank"),
        ([0.2, 1.0000001], {}, "rounding: clip"),
        ([-1e-9, 0.7], {}, "rounding: clip"),
        ([20, 100.001], {"score_range": (0, 100)}, r"row 3.*outside \[0, 100\].*rounding: clip"),
        ([2, 0], {"score_range": (1, 5)}, r"row 3.*'0' is outside \[1, 5\].*Correct the value or --score-range"),
        ([1], {"score_range": (0, 100), "logits": True}, "Keep one"),
        ([2.5, 37, 60, 99], {"logits": True}, "not logits.*Replace --logits with --score-range 0:100,"),
        ([-1, 37, 60, 99], {"logits": True}, "not logits.*Replace --logits with --score-range LOW:HIGH"),
        ([1, 2, 4, 5], {"logits": True}, "not logits.*Replace --logits with --score-range 1:5,"),
    ],
)
def test_advice_fits_the_values(work, cells, declared, advice):
    with pytest.raises(InputError, match=advice):
        read(work, cells, **declared)


def test_advice_fits_every_class_and_not_just_the_first(work):
    predictions = Predictions(work.write("scores.csv", "image,Rare,Common\na,1,80\nb,4,3\n"))
    with pytest.raises(InputError, match=r"column 'Rare'.*--score-range 0:100"):
        predictions.scores(["Rare", "Common"])


@pytest.mark.parametrize(
    ("cells", "declared", "warning"),
    [
        ([0.1, 0.9], {"score_range": (0, 100)}, "small part of --score-range 0:100. If they are probabilities, drop"),
        ([0.1, 0.9], {"score_range": (-1, 1)}, "If they are probabilities, drop"),
        ([0, 100], {"score_range": (0, 1000)}, "Check the range"),
        ([0.3, 1.5, 2.2, 4.1], {"logits": True}, "no value is negative"),
        ([0.1, 0.9], {"logits": True}, "drop --logits"),
        ([-9.5, -2, 3, 25], {"logits": True}, ""),
        (["", ""], {"score_range": (0, 100)}, ""),
    ],
)
def test_a_doubtful_declaration_draws_a_warning(work, caplog, cells, declared, warning):
    read(work, cells, **declared)
    assert warning in caplog.text if warning else not caplog.text


def test_classes_with_at_most_two_scores_are_named():
    labels = np.tile((np.arange(700) % 2.0)[:, None], 6)
    scores = noisy_scores(labels, 1)
    connection = empty_database()
    add_classification(connection, "graded", labels, scores, with_intervals=False)
    scores[:, 1] = np.where(scores[:, 1] > 0.5, 0.9, 0.1)
    scores[:, 2] = 0.3
    scores[:, 3:5] = labels[:, 3:5]
    scores[-1, 3:5], labels[-1, 4] = 0.5, np.nan  # a late third value, which in E has no label
    scores[:, 5] = np.nan
    add_classification(connection, "flags", labels, scores, with_intervals=False)
    add_conversations(connection, "talk", [(True, True)], with_intervals=False)

    (note,) = flag_notes(connection, "flags")
    assert note.startswith("The scores of B, C, E take at most two values")
    assert "AUROC, AP and calibration describe one operating point only" in note
    assert flag_notes(connection, "graded") == flag_notes(connection, "talk") == []
