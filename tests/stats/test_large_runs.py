import numpy as np
import pytest

from cxrgate.stats import ranking, resampling
from cxrgate.stats.intervals import compute_intervals, read_results
from support.scored import add_classification, empty_database, noisy_scores


@pytest.fixture(scope="module")
def database():
    dice = np.random.default_rng(0)
    labels = (dice.random((300, 5)) < [0.4, 0.2, 0.1, 0.05, 0]).astype(float)
    scores = noisy_scores(labels, 1.5).round(2)
    labels[dice.random(labels.shape) < 0.1] = np.nan
    scores[dice.random(labels.shape) < 0.1] = np.nan
    classes = [*({"class": name} for name in "ABCDE"), {"class": "F", "not_evaluated": "why"}]
    with empty_database() as connection:
        facts = {"facts": lambda at: {"patient": f"p{at // 2}", "site": "xy"[at // 200]}, "failed": [3, 250]}
        add_classification(connection, "run", labels, scores, classes=classes, with_intervals=False, **facts)
        yield connection


def test_a_run_that_is_taken_in_pieces_gets_the_same_intervals(database, monkeypatch):
    whole = compute_intervals(read_results(database, "run"))
    monkeypatch.setattr(ranking, "_CELLS_AT_ONCE", 5000)
    monkeypatch.setattr(resampling, "_CHUNK_CELLS", 50_000)
    results = read_results(database, "run")
    assert len(whole) > 150
    assert compute_intervals(results) == [pytest.approx(row, abs=1e-6) for row in whole]
