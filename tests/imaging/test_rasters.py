import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import MAX_IMAGE_BYTES, png, render
from support.pictures import decoded, image_bytes, picture, png_bytes, png_chunk

GREY = picture()
COLOUR = np.dstack([picture(seed) for seed in (1, 2, 3)])
LOSSLESS = {"PNG": imagecodecs.png_encode, "TIFF": imagecodecs.tiff_encode}


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
def test_grey_pixels_come_back_unchanged_from_every_mode(format, mode):
    rendered = render(image_bytes(Image.fromarray(GREY).convert(mode), format))
    assert_array_equal(rendered.pixels, GREY, strict=True)
    assert rendered.warnings == ()


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_real_colour_is_kept(format, mode):
    image = Image.fromarray(COLOUR).convert(mode)
    assert_array_equal(render(image_bytes(image, format)).pixels, image.convert("RGB"))


@pytest.mark.parametrize("encode", LOSSLESS.values(), ids=LOSSLESS)
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ([1000, 2048, 4095], [62, 128, 255]),
        ([1000, 2048, 4096], [4, 8, 16]),
        ([20000, 30000, 40000], [78, 117, 156]),
        ([0, 32768, 65535], [0, 128, 255]),
    ],
)
def test_sixteen_bits_are_scaled_from_their_depth_and_never_stretched(encode, channels, stored, shown):
    samples = np.array([stored, stored], np.uint16)
    assert render(encode(np.dstack([samples] * 3) if channels == 3 else samples)).pixels.tolist() == [shown] * 2


def test_a_picture_that_comes_out_nearly_black_is_warned_about():
    assert "nearly black" in render(png_bytes(GREY.astype(np.uint16))).warnings[0]


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_one_bit_is_black_and_white(format):
    assert_array_equal(render(image_bytes(GREY > 127, format)).pixels, (GREY > 127) * 255)


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate", "packbits"])
def test_compressed_tiff_is_read(compression):
    assert_array_equal(render(image_bytes(GREY, "TIFF", compression=compression)).pixels, GREY)


def test_other_tiff_layouts_are_read():
    deep = GREY.astype(np.uint16) * 257
    for data, expected in [
        (image_bytes(deep.astype(">u2"), "TIFF"), GREY),
        (image_bytes(deep.astype(np.int32), "TIFF"), GREY),
        (image_bytes((GREY / 255).astype(np.float32), "TIFF"), GREY),
        (imagecodecs.tiff_encode(deep, bigtiff=True), GREY),
        (imagecodecs.tiff_encode(deep, tile=(16, 16)), GREY),
        (imagecodecs.tiff_encode(deep, photometric="miniswhite"), 255 - GREY),
        (imagecodecs.tiff_encode(np.moveaxis(COLOUR, 2, 0).copy(), photometric="rgb", planarconfig="separate"), COLOUR),
    ]:
        assert_array_equal(render(data).pixels, expected)


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_jpeg_inside_tiff_is_read(pixels):
    image = Image.fromarray(pixels)
    data = image_bytes(image.convert("YCbCr") if pixels.ndim == 3 else image, "TIFF", compression="jpeg", quality=95)
    assert np.abs(render(data).pixels.astype(int) - pixels).mean() < 3


@pytest.mark.parametrize("samples", [GREY.astype(np.int32) - 100, GREY.astype(np.float32)])
def test_values_with_no_bit_depth_are_refused_not_guessed(samples):
    with pytest.raises(ImageError, match="outside 0 to"):
        render(image_bytes(samples, "TIFF"))


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_only_the_first_frame_is_used_with_a_warning(format):
    rendered = render(image_bytes(GREY, format, save_all=True, append_images=[Image.fromarray(picture(5))]))
    assert_array_equal(rendered.pixels, GREY)
    assert "several frames" in rendered.warnings[0]


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_what_is_transparent_stays_hidden(format):
    alpha = np.full_like(GREY, 255)
    alpha[:10] = 0
    rendered = render(image_bytes(np.dstack([GREY, alpha]), format))
    assert_array_equal(rendered.pixels, np.where(alpha, GREY, 0))
    assert "transparent" in rendered.warnings[0]


@pytest.mark.parametrize("alpha", [0, 128])
def test_an_even_alpha_is_ignored(alpha):
    assert_array_equal(render(png_bytes(np.dstack([GREY, np.full_like(GREY, alpha)]))).pixels, GREY)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = image_bytes(GREY, format, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data if format == "JPEG" else png_bytes(exif=exif))))
    assert_array_equal(render(data).pixels, expected)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("pixels", [GREY, COLOUR, np.full((32, 32), 128, np.uint8)], ids=["grey", "colour", "flat"])
def test_jpeg_equals_pillow(pixels, options):
    data = image_bytes(pixels, "JPEG", **options)
    assert_array_equal(render(data).pixels, decoded(data))


def test_cmyk_and_twelve_bit_jpeg_are_read():
    cmyk = image_bytes(Image.fromarray(COLOUR).convert("CMYK"), "JPEG", quality=98)
    assert np.abs(render(cmyk).pixels.astype(int) - COLOUR).mean() < 2
    deep = imagecodecs.jpeg8_encode(GREY.astype(np.uint16) * 16, level=98, bitspersample=12)
    assert np.abs(render(deep).pixels.astype(int) - GREY).max() <= 2


def test_a_jpeg_that_was_cut_and_given_an_end_marker_is_refused():
    data = image_bytes(picture(0, 128, 128), "JPEG", quality=95)
    with pytest.raises(ImageError, match="truncated"):
        render(data[: len(data) // 2] + b"\xff\xd9")


def grey_png(height, width, rows, bits=8, interlace=0):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, 0, 0, 0, interlace))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", zlib.compress(rows)) + png_chunk(b"IEND", b"")


def test_interlaced_and_two_bit_png_are_read():
    assert render(grey_png(2, 2, bytes([0, 1, 0, 2, 0, 3, 4]), interlace=1)).pixels.tolist() == [[1, 2], [3, 4]]
    assert render(grey_png(1, 4, bytes([0, 0b00011011]), bits=2)).pixels.tolist() == [[0, 85, 170, 255]]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_inflating_ahead_gives_the_samples_of_libpng_alone_under_every_row_filter(dtype, channels):
    samples = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (9, 13, channels), dtype).squeeze()
    for name in ("NONE", "SUB", "UP", "AVG", "PAETH"):
        data = imagecodecs.png_encode(samples, filter=imagecodecs.PNG.FILTER[name])
        assert png.parse(data)._uncompressed_chunk()
        assert_array_equal(png.parse(data)._samples(), imagecodecs.png_decode(data), strict=True)


def test_a_png_with_too_few_rows_is_refused():
    assert render(grey_png(2, 1, b"\0\7\0\10")).pixels.tolist() == [[7], [8]]
    with pytest.raises(ImageError, match="damaged"):
        render(grey_png(3, 1, b"\0\7\0\10"))


def test_too_many_pixels_are_refused_from_the_header_alone():
    jpeg = image_bytes(GREY, "JPEG").replace(struct.pack(">BHH", 8, 48, 64), struct.pack(">BHH", 8, 60000, 60000))
    tiff = image_bytes(GREY, "TIFF").replace(
        struct.pack("<HHII", 256, 4, 1, 64), struct.pack("<HHII", 256, 4, 1, 2**30)
    )
    for data in (grey_png(60000, 60000, b""), jpeg, tiff):
        with pytest.raises(ImageError, match="64,000,000 pixels"):
            render(data)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (bytes, "empty"),
        (lambda: b"<html>Not found</html>", "not a DICOM, PNG, JPEG or TIFF"),
        (lambda: bytes(MAX_IMAGE_BYTES + 1), "128 MiB"),
    ],
)
def test_what_is_no_image_is_refused_with_the_cause(make, cause):
    with pytest.raises(ImageError, match=cause):
        render(make())


def png_of_rows(rows, height):
    stream = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", rows.shape[1], height, 8, 0, 0, 0, 0))
    chunks = b"".join(png_chunk(b"IDAT", stream[start : start + 100]) for start in range(0, len(stream), 100))
    return b"\x89PNG\r\n\x1a\n" + header + chunks + png_chunk(b"IEND", b"")


def test_a_png_with_rows_to_spare_is_read_and_one_that_lacks_rows_is_refused():
    for height in (len(GREY), len(GREY) - 1):
        assert_array_equal(render(png_of_rows(GREY, height)).pixels, GREY[:height])
    with pytest.raises(ImageError):
        render(png_of_rows(GREY, len(GREY) + 1))
