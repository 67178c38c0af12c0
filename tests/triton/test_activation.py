import numpy as np
import pytest
from scipy.special import expit, softmax

from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.tensors.activation import guess_activation, probabilities


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        ([[0.1, 0.9], [0.5, 0.5]], "none"),
        ([[-1e-6, 1.0002]], "none"),
        ([[12.0, 88.0]], "none"),
        ([], "none"),
        ([[0.1, 0.9], [-2.0, 0.5]], "sigmoid"),
        ([[-3.0, -4.0]], "sigmoid"),
        (np.log([[0.2, 0.8], [0.6, 0.4]]), "softmax"),
    ],
)
def test_an_activation_is_guessed_only_for_outputs_that_cannot_be_probabilities(outputs, expected):
    assert guess_activation([np.array(output) for output in outputs]) == expected


@pytest.mark.filterwarnings("error")
def test_extreme_logits_neither_overflow_nor_tie():
    logits = np.array([-1000, -60, -50, 0, 20, 25, 1000], np.float32)
    assert probabilities(logits, "sigmoid", "triton") == pytest.approx(expit(logits.astype(float)), rel=1e-12, abs=0)
    assert probabilities(logits[1:-1], "softmax", "triton") == pytest.approx(
        softmax(logits[1:-1].astype(float)), rel=1e-12, abs=0
    )


def test_rounding_beyond_the_unit_range_is_clipped_and_more_is_refused():
    assert probabilities(np.array([-1e-7, 1.0005]), "none", "triton").tolist() == [0, 1]
    with pytest.raises(BackendError, match=r"1\.01.*triton\.activation"):
        probabilities(np.array([0.5, 1.01]), "none", "triton")


@pytest.mark.parametrize("activation", ["none", "sigmoid", "softmax"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_never_a_score(activation, value):
    with pytest.raises(BackendError, match="NaN or infinity"):
        probabilities(np.array([0.5, value]), activation, "triton")
