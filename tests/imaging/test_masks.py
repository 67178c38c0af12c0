import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import read_mask
from support.pictures import decoded, dicom_bytes, image_bytes, png_bytes

LABELS = np.zeros((64, 80), np.uint8)
LABELS[10:50, 5:30], LABELS[13:45, 43:70] = 1, 2
DRAWN = (LABELS > 0).astype(np.uint8) * 255


def paletted():
    image = Image.fromarray(LABELS)
    image.putpalette([9, 9, 9, 200, 0, 0, 0, 200, 0])
    return image


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (LABELS, LABELS),
        (paletted(), LABELS),
        (LABELS > 0, LABELS > 0),
        (LABELS.astype(np.uint16) * 300, LABELS.astype(int) * 300),
        (np.dstack([LABELS] * 3), LABELS),
        (np.dstack([LABELS] * 3 + [np.full_like(LABELS, 255)]), LABELS),
        (np.dstack([DRAWN, LABELS, LABELS * 0]), np.array([0, 0xFF0100, 0xFF0200])[LABELS]),
        (np.dstack([~DRAWN] * 3 + [DRAWN]), DRAWN),
        (np.dstack([np.where(LABELS, LABELS, 255)] * 3 + [DRAWN]), LABELS),
    ],
    ids=["grey", "palette", "1 bit", "16 bits", "rgb", "rgba", "colours", "black ink", "clear white ground"],
)
def test_label_values_come_through_unscaled(format, stored, expected):
    mask = read_mask(image_bytes(stored, format))
    assert mask.dtype.kind in "iu"
    assert_array_equal(mask, expected)


def test_whole_floats_are_labels_and_probabilities_are_refused():
    assert_array_equal(read_mask(image_bytes(LABELS.astype(np.float32), "TIFF")), LABELS)
    with pytest.raises(ImageError, match="fractions"):
        read_mask(image_bytes(LABELS.astype(np.float32) / 3, "TIFF"))


def test_a_black_and_white_jpeg_loses_its_ringing():
    assert_array_equal(read_mask(image_bytes(DRAWN, "JPEG")), DRAWN)


@pytest.mark.parametrize(
    "data", [image_bytes(LABELS, "JPEG"), image_bytes(LABELS * 127, "JPEG"), dicom_bytes(LABELS)], ids=range(3)
)
def test_formats_that_cannot_hold_these_labels_are_refused(data):
    with pytest.raises(ImageError, match="as PNG"):
        read_mask(data)


def test_a_mask_is_turned_as_its_image_is():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert_array_equal(read_mask(png_bytes(LABELS, exif=exif)), np.rot90(LABELS, -1))


DISC = (np.hypot(*np.ogrid[-45:51, -60:68]) < 27).astype(np.uint8) * 255


def with_palette(indices, *colours, **options):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette([level for colour in colours for level in colour])
    return png_bytes(image, **options)


def once_jpeg(pixels, quality=75):
    return decoded(image_bytes(pixels, "JPEG", quality=quality))


WHITE, BLACK, RED = (255, 255, 255), (0, 0, 0), (255, 0, 0)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (with_palette(DISC == 0, WHITE, BLACK), DISC),
        (with_palette(DISC > 0, WHITE, BLACK), DISC),
        (with_palette(np.ones_like(DISC), WHITE, BLACK), DISC * 0),
        (with_palette(2 - LABELS, RED, WHITE, BLACK), LABELS),
        (with_palette(DISC == 0, RED, WHITE, transparency=1), DISC),
        (image_bytes(DISC > 0, "TIFF", tiffinfo={262: 0}), DISC),
        (image_bytes(DISC, "TIFF", tiffinfo={262: 0}), DISC),
        (png_bytes(np.dstack([np.full_like(DISC, 255)] * 3 + [DISC * 0])), DISC * 0),
    ],
    ids=["white first", "black ink", "empty", "black last", "clear last", "fax", "white is zero", "all clear"],
)
def test_the_background_is_zero_however_the_file_stores_it(data, expected):
    notes = []
    assert_array_equal(read_mask(data, notes) != 0, expected != 0)
    assert notes == []


@pytest.mark.parametrize("quality", [40, 75, 95, 100])
@pytest.mark.parametrize(
    "saved",
    [
        png_bytes,
        lambda grey: image_bytes(grey, "TIFF"),
        lambda grey: png_bytes(np.dstack([grey] * 3)),
        lambda grey: png_bytes(np.dstack([grey * 0] * 3 + [grey])),
        lambda grey: png_bytes(Image.fromarray(grey).convert("RGB").quantize()),
    ],
    ids=["png", "tiff", "rgb", "alpha", "palette"],
)
def test_ringing_is_removed_from_a_mask_that_was_once_a_jpeg(saved, quality):
    notes = []
    assert_array_equal(read_mask(saved(once_jpeg(DISC, quality)), notes), DISC)
    assert ["split at 128" in note for note in notes] == [True]


@pytest.mark.parametrize(
    "pixels", [DISC // 2, DISC // 8, LABELS * 127, np.dstack([DISC, DISC * 0, DISC * 0])], ids=range(4)
)
def test_ringing_that_cannot_be_removed_is_named(pixels):
    notes = []
    read_mask(png_bytes(once_jpeg(pixels, 90)), notes)
    assert ["former JPEG" in note for note in notes] == [True]


def test_labels_near_black_and_white_are_no_ringing():
    labels, notes = np.repeat(np.array([[0, 1, 2, 3, 253, 254, 255, 0]] * 20, np.uint8), 6, axis=1), []
    assert_array_equal(read_mask(png_bytes(labels), notes), labels)
    assert notes == []


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
@pytest.mark.parametrize("header", [bytes([92, 1]) + bytes(342) + b"n+1\0", bytes([28, 2, 0, 0]) + b"n+2\0"], ids="12")
def test_nifti_is_named(header, packed):
    with pytest.raises(ImageError, match="is NIfTI"):
        read_mask(packed(header + bytes(600)))
