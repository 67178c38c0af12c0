import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, PngImagePlugin

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import encode_for_chat, encode_png, render
from support.pictures import decoded, dicom_bytes, image_bytes, picture, png_bytes

GREY = picture()
COLOUR = np.dstack([picture(seed) for seed in (1, 2, 3)])


def exif(orientation=1):
    tags = Image.Exif()
    tags.update({0x010E: "SECRET", 0x0112: orientation})
    return tags


def text():
    info = PngImagePlugin.PngInfo()
    info.add_text("Patient", "SECRET")
    info.add(b"prVt", b"SECRET", after_idat=True)
    return info


FILES = {
    "png text": png_bytes(pnginfo=text(), exif=exif()),
    "png trailer": png_bytes() + b"SECRET",
    "png rotated": png_bytes(exif=exif(6)),
    "png colour": png_bytes(COLOUR, pnginfo=text()),
    "png colour key": png_bytes(transparency=int(GREY[0, 0])),
    "png alpha": png_bytes(np.dstack([COLOUR, GREY]), pnginfo=text()),
    "png palette": png_bytes(Image.fromarray(COLOUR).quantize(16), transparency=3),
    "png 16 bits": png_bytes(GREY.astype(np.uint16) * 257, pnginfo=text()),
    "png animated": png_bytes(save_all=True, append_images=[Image.fromarray(picture(1))]),
    "jpeg": image_bytes(GREY, "JPEG", exif=exif(), comment="SECRET", xmp=b"SECRET", icc_profile=b"SECRET") + b"SECRET",
    "jpeg progressive": image_bytes(COLOUR, "JPEG", progressive=True, comment="SECRET"),
    "jpeg stored as rgb": image_bytes(COLOUR, "JPEG", keep_rgb=True, comment="SECRET"),
    "jpeg rotated": image_bytes(GREY, "JPEG", exif=exif(8)),
    "tiff": image_bytes(GREY, "TIFF", description="SECRET"),
    "dicom": dicom_bytes(PatientName="SECRET"),
}


@pytest.mark.parametrize("data", FILES.values(), ids=FILES)
def test_a_model_gets_the_rendered_pixels_and_nothing_else(data):
    encoded, rendered = encode_for_chat(data), render(data)
    assert b"SECRET" not in encoded.data
    assert_array_equal(decoded(encoded.data), rendered.pixels, strict=True)
    assert encoded.warnings == rendered.warnings
    assert encoded.media_type == ("image/png" if encoded.data.startswith(b"\x89PNG") else "image/jpeg")


def test_a_clean_png_is_not_even_copied():
    data = png_bytes()
    assert encode_for_chat(data, 64).data is data
    assert encode_for_chat(FILES["png text"]).data == data


def test_a_jpeg_loses_its_metadata_without_growing():
    assert encode_for_chat(FILES["jpeg"]).data == image_bytes(GREY, "JPEG")


def test_a_png_that_is_passed_through_still_has_its_checksums_checked():
    data = bytearray(png_bytes())
    data[100] ^= 1
    with pytest.raises(ImageError, match="damaged"):
        encode_for_chat(bytes(data))


@pytest.mark.parametrize("name", ["png text", "jpeg", "dicom"])
@pytest.mark.parametrize(("max_side", "shape"), [(32, (24, 32)), (1, (1, 1)), (500, (48, 64))])
def test_max_side_shrinks_in_proportion_and_never_enlarges(name, max_side, shape):
    assert decoded(encode_for_chat(FILES[name], max_side).data).shape == shape


def test_shrinking_averages_fine_lines():
    stripes = np.tile(np.array([0, 255], np.uint8), (300, 150))
    assert np.abs(decoded(encode_for_chat(png_bytes(stripes), 110).data) - 127.5).max() < 3


@pytest.mark.parametrize("pixels", [GREY, COLOUR, GREY.T, COLOUR[::-1, ::2], GREY[:1, :1]])
def test_encoding_is_lossless_and_repeatable(pixels):
    assert_array_equal(decoded(encode_png(pixels)), pixels)
    assert encode_png(pixels) == encode_png(pixels.copy())
