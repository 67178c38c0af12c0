"""The level and the power of monitoring, by simulation on the published NIH predictions."""

import numpy as np
import pytest

from support.drifting import Years


@pytest.fixture(scope="module")
def years(shared):
    return Years(shared / "data" / "nih-predictions")


def test_at_most_one_drift_free_year_in_twenty_raises_any_alarm(years):
    generator = np.random.default_rng(1)
    assert sum(bool(years.alarms(years.months(generator, stay))) for stay in [0, 3, 12, 3] * 5) <= 1


def test_another_models_scores_are_caught_in_their_first_month_with_no_labels(years):
    generator = np.random.default_rng(2)
    for stay in 0, 3, 12:
        alarms = years.alarms(years.months(generator, stay), swapped_from=12, labelled=False)
        assert {row["period"] for row in alarms} == {"12"}
