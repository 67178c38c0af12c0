import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from cxrgate.decide.compare import flipped_cases, pair
from cxrgate.errors import InputError
from cxrgate.stats.cases import MetricKey
from cxrgate.stats.significance import holm
from cxrgate.store import find_run
from support.scored import add_classification, add_conversations, empty_database, noisy_scores, paired_differences

LABELS = (np.random.default_rng(0).random((500, 3)) < 0.3).astype(float)
OLD, NEW = noisy_scores(LABELS, 1.0), noisy_scores(LABELS, 1.2)


@pytest.fixture(scope="module")
def database():
    connection = empty_database()
    add_classification(connection, "old", LABELS, OLD, with_intervals=False)
    add_conversations(connection, "talk", np.ones((40, 2), bool), with_intervals=False)
    return connection


def differences(database, baseline, candidate):
    return {each.key: each for each in paired_differences(database, baseline, candidate)}


def test_only_cases_that_both_runs_scored_are_compared_whatever_the_order_of_classes(database):
    scores = np.where(np.arange(500)[:, None] < 50, np.nan, NEW)[:, ::-1]
    classes = [{"class": name} for name in "cba"]
    add_classification(
        database, "part", LABELS[:, ::-1], scores, classes=classes, order=range(400), with_intervals=False
    )
    found = differences(database, "old", "part")
    change = found[MetricKey("auroc", "a")]
    before, after = (roc_auc_score(LABELS[50:400, 0], run[50:400, 0]) for run in (OLD, NEW))
    assert (change.n, change.coverage) == (350, 350 / 400)
    assert (change.baseline_value, change.candidate_value) == pytest.approx((before, after))
    # The two runs' own intervals, each about 0.11 wide, could never show so small a gain.
    assert 0 < change.low < after - before < change.high < change.low + 0.03
    family = [found[MetricKey("auroc", name)] for name in "abc"]
    assert [each.p_holm for each in family] == holm([each.p_value for each in family])


@pytest.mark.parametrize(("run", "images"), [("single", 1), ("repeated", 5)])
def test_mcnemars_p_is_given_apart_and_only_where_each_patient_has_one_case(database, run, images):
    add_classification(
        database, run, LABELS, NEW, facts=lambda at: {"patient": f"p{at // images}"}, with_intervals=False
    )
    change = differences(database, "old", run)[MetricKey("sensitivity", "A")]
    gained = int(((NEW >= 0.5) & (OLD < 0.5) & (LABELS == 1))[:, 0].sum())
    assert (change.test, change.improved, change.worsened) == ("bootstrap", gained, 0)
    assert change.p_mcnemar == (pytest.approx(stats.binomtest(0, gained).pvalue) if images == 1 else None)


def test_flipped_cases_are_named_with_their_step(database):
    add_conversations(database, "slipped", [(True, at != 7) for at in range(40)], with_intervals=False)
    flips = flipped_cases(pair(database, find_run(database, "talk"), find_run(database, "slipped")))
    assert [(flip.case_id, flip.part, flip.improved) for flip in flips] == [("case-00007", "contour_evaluation", False)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"settings": {"parser": "published", "oracle": "implicit"}}, "parser differs"),
        ({"settings": {"parser": "careful", "oracle": "none"}}, "oracle differs"),
        ({"truth": "other"}, "truth of 40 cases"),
    ],
)
def test_runs_with_another_parser_oracle_or_truth_are_refused(database, changes, message):
    add_conversations(database, message, np.ones((40, 2), bool), with_intervals=False, **changes)
    with pytest.raises(InputError, match=message):
        pair(database, find_run(database, "talk"), find_run(database, message))


def test_runs_with_other_labels_or_another_task_are_refused(database):
    labels = LABELS.copy()
    labels[0, 1] = np.nan
    add_classification(database, "relabelled", labels, NEW, with_intervals=False)
    for other, message in ("relabelled", "the truth of B differs"), ("talk", "a chexpercept run"):
        with pytest.raises(InputError, match=message):
            pair(database, find_run(database, "old"), find_run(database, other))
