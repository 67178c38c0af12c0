import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydantic import ValidationError

from cxrgate_gateway.errors import ConfigError
from cxrgate_gateway.tensors.preprocess import Preprocess, prepare, restore_mask
from support.pictures import picture

GREY = picture(0, 300, 401)
COLOUR = np.dstack([picture(seed, 300, 401) for seed in (1, 2, 3)])


def levels(pixels, **settings):
    return prepare(pixels, Preprocess(input_range=(0, 255), **settings), 1)[0]


def resized(pixels, width, height, interpolation="bilinear"):
    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling[interpolation.upper()]))


def test_with_nothing_set_the_picture_keeps_its_size_and_runs_from_0_to_1():
    assert_array_equal(prepare(GREY, Preprocess(), 3), np.stack([GREY.astype(np.float32) / 255] * 3), strict=True)


@pytest.mark.parametrize("interpolation", ["nearest", "box", "bilinear", "bicubic", "lanczos"])
def test_stretching_equals_pillow(interpolation):
    assert_array_equal(levels(GREY, size=(32, 48), interpolation=interpolation), resized(GREY, 48, 32, interpolation))


def test_the_imagenet_recipe_is_reproduced():
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    expected = (resized(COLOUR, 342, 256)[16:240, 59:283] / 255 - mean) / std
    tensor = prepare(COLOUR, Preprocess(size=224, shorter_side=256, mean=mean, std=std), 3)
    assert_allclose(tensor, expected.transpose(2, 0, 1), atol=1e-6)


def test_crop_covers_the_size_and_pad_fits_inside_it():
    assert_array_equal(levels(GREY, size=60, fit="crop"), resized(GREY, 80, 60)[:, 10:70])
    assert_array_equal(levels(GREY.T, size=60, fit="crop"), resized(GREY.T, 60, 80)[10:70])
    assert_array_equal(levels(GREY, size=(60, 61), fit="pad"), np.pad(resized(GREY, 61, 45), ((7, 8), (0, 0))))


def test_mean_and_std_apply_after_the_range_in_the_tensors_channel_order():
    settings = Preprocess(input_range=(-1024, 1024), mean=(24, 0, -24), std=2, channel_order="bgr")
    assert prepare(np.array([[[0, 0, 255]]], np.uint8), settings, 3).ravel().tolist() == [500, -512, -500]


def test_colour_becomes_luma_for_one_channel():
    assert_array_equal(levels(COLOUR), Image.fromarray(COLOUR).convert("L"))


@pytest.mark.parametrize(
    "settings",
    [
        {"sise": 224},
        {"size": 0},
        {"size": 224, "shorter_side": 200},
        {"shorter_side": 256, "fit": "pad"},
        {"std": 0},
        {"mean": [1, 2]},
        {"mean": float("nan")},
        {"input_range": [1, 1]},
    ],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ValidationError):
        Preprocess(**settings)


@pytest.mark.parametrize(("settings", "channels"), [({"mean": (1, 2, 3)}, 1), ({}, 4)])
def test_settings_that_do_not_fit_the_model_are_refused(settings, channels):
    with pytest.raises(ConfigError, match="channel"):
        prepare(GREY, Preprocess(**settings), channels)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"size": (200, 150)},
        {"size": 200, "fit": "pad"},
        {"size": 200, "fit": "crop"},
        {"size": 224, "shorter_side": 256},
    ],
)
def test_a_restored_mask_lies_where_the_picture_had_it(settings, stride):
    truth = np.zeros((300, 401), np.uint8)
    truth[40:200, 90:180], truth[120:270, 220:310] = 1, 2
    seen = levels(truth, interpolation="nearest", **settings)[::stride, ::stride]
    restored = restore_mask(seen, truth.shape, Preprocess(**settings))
    assert restored.dtype == np.uint8
    assert np.count_nonzero(restored != truth) < 0.04 * stride * np.count_nonzero(truth)


def test_what_a_crop_cut_off_is_background():
    assert restore_mask(np.ones((2, 2)), (2, 6), Preprocess(size=2, fit="crop")).tolist() == [[0, 0, 1, 1, 0, 0]] * 2
