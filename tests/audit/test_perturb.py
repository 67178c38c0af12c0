import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cxrgate.audit.perturb import PERTURBATIONS
from support.pictures import textured

GREY = textured(0)[:201, :150]


@pytest.mark.parametrize("name", PERTURBATIONS)
@pytest.mark.parametrize("pixels", [GREY, np.dstack([GREY, ~GREY, GREY]), GREY[:1, :1]], ids=["grey", "colour", "dot"])
def test_size_is_kept_the_input_is_untouched_and_a_seed_repeats(name, pixels):
    before = pixels.copy()
    changed = PERTURBATIONS[name](pixels, 2**40)
    assert (changed.shape, changed.dtype) == (pixels.shape, np.uint8)
    assert_array_equal(changed, PERTURBATIONS[name](pixels, 2**40))
    assert_array_equal(pixels, before)


@pytest.mark.parametrize("kind", ["noise", "jpeg", "resolution", "gamma"])
def test_each_kind_runs_from_mild_to_strong(kind):
    changes = [
        np.abs(perturb(GREY, 0) - GREY.astype(int)).mean()
        for name, perturb in PERTURBATIONS.items()
        if name.startswith(kind)
    ]
    assert len(changes) >= 3
    assert changes == sorted(changes)
    assert changes[0] > 0


def test_blank_keeps_nothing_of_the_picture():
    assert np.unique(PERTURBATIONS["blank"](GREY, 0)).tolist() == [128]


def test_noise_has_the_named_deviation_follows_the_seed_and_never_wraps():
    noise, grey = PERTURBATIONS["noise_8"], np.full((200, 200), 100, np.uint8)
    assert noise(grey, 1).std() == pytest.approx(8, abs=0.1)
    assert (noise(grey, 1) != noise(grey, 2)).any()
    assert noise(grey * 0, 1).max() < 50


def test_gamma_has_the_named_exponent():
    assert PERTURBATIONS["gamma_2"](np.array([[0, 128, 255]], np.uint8), 0).tolist() == [[0, 64, 255]]
