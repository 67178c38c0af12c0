import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import read_mask
from support.pictures import dicom_bytes, image_bytes, png_bytes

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
