"""A doubtful picture draws the same warning whether it is rendered or passed through to a chat model."""

import zlib

import numpy as np
import pytest

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import encode_for_chat, render
from support.pictures import dicom_bytes, image_bytes, picture, png_bytes, png_chunk, textured

GREY = picture(height=200, width=160)
LABELLED = GREY // 20
LABELLED[:6, :40] = 255
STRIPED = GREY // 20 + 1
STRIPED[:4] = np.linspace(60, 250, 160)
HOT = GREY.astype(np.uint16) * 4
HOT[5, 5] = 65535

FLAT = {
    "dark": png_bytes(GREY // 16),
    "pale": image_bytes(GREY // 16 + 230, "JPEG"),
    "one grey": image_bytes(GREY * 0 + 90, "TIFF"),
    "colour": png_bytes(np.dstack([GREY // 16, GREY // 20, GREY // 24])),
    "under a white label": png_bytes(LABELLED),
    "in a white border": png_bytes(np.pad(GREY // 16, 30, constant_values=255)),
    "small, with some greys along its top": png_bytes(STRIPED),
    "large, under a white label": png_bytes(LABELLED.repeat(2, axis=0)),
    "one hot pixel": dicom_bytes(HOT),
    "wide window": dicom_bytes(GREY.astype(np.uint16), WindowCenter=2048, WindowWidth=4096),
    "blank": dicom_bytes(HOT * 0),
}


def warnings_of(data):
    assert encode_for_chat(data).warnings == render(data).warnings
    return render(data).warnings


@pytest.mark.parametrize("data", FLAT.values(), ids=FLAT)
def test_a_nearly_flat_picture_draws_a_warning(data):
    assert ["nearly flat" in warning for warning in warnings_of(data)] == [True]


@pytest.mark.parametrize("pixels", [GREY, GREY // 3, np.pad(GREY, 60), textured(0, 600)], ids=range(4))
def test_a_readable_picture_draws_none(pixels):
    assert warnings_of(png_bytes(pixels, dpi=(300, 301))) == ()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
def test_pixels_that_are_not_square_draw_a_warning(format):
    assert ["not square" in warning for warning in warnings_of(image_bytes(GREY, format, dpi=(200, 100)))] == [True]


@pytest.mark.parametrize("side", [300, 1024, 2100])
@pytest.mark.parametrize(("rows", "flat"), [(0.01, True), (0.04, True), (0.07, False), (0.3, False)])
@pytest.mark.parametrize("start", [0.04, 0.22, 0.6])
def test_detail_below_a_black_top_counts_by_its_share_of_the_whole_picture(side, rows, flat, start):
    pixels = np.zeros((side, side), np.uint8)
    detail = pixels[round(start * side) : round((start + rows) * side)]
    detail[:] = np.random.default_rng(0).integers(40, 255, detail.shape)
    assert ["nearly flat" in warning for warning in warnings_of(png_bytes(pixels))] == [True] * flat


@pytest.mark.parametrize(("black_rows", "rows_sent"), [(0, 24), (100, 600)])
def test_pixels_that_end_early_under_right_checksums_are_refused_wherever_they_are_decoded(black_rows, rows_sent):
    pixels = np.random.default_rng(0).integers(1, 255, (1024, 1024), np.uint8)
    pixels[:black_rows] = 0
    whole, unfiltered = png_bytes(pixels), np.pad(pixels[:rows_sent], ((0, 0), (1, 0)))
    header = whole[: whole.index(b"IDAT") - 4]
    with pytest.raises(ImageError, match="damaged"):
        encode_for_chat(header + png_chunk(b"IDAT", zlib.compress(unfiltered.tobytes())) + png_chunk(b"IEND", b""))
