import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydicom import Dataset, uid

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import dicom_tags, limits, render
from support.pictures import dicom_bytes, image_bytes, picture, png_bytes

RAMP = np.array([[0, 1000, 2000, 4000]], np.uint16)
FULL_RANGE = [0, 64, 128, 255]
WINDOW = {"WindowCenter": 1500, "WindowWidth": 2001}
WINDOWED = [0, 64, 191, 255]
DEEP = picture().astype(np.uint16) * 16


def shown(pixels=RAMP, **tags):
    return render(dicom_bytes(pixels, **tags)).pixels[0].tolist()


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def lut(first, bits, entries, dtype="<u2"):
    dataset = Dataset()
    dataset.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    dataset.add_new("LUTData", "OW", np.array(entries, dtype).tobytes())
    return [dataset]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, FULL_RANGE),
        (WINDOW, WINDOWED),
        ({"WindowCenter": [1500, 10], "WindowWidth": [2001, 10]}, WINDOWED),
        ({"WindowCenter": 1500, "WindowWidth": 1}, [0, 0, 255, 255]),
        ({"WindowCenter": 1000, "WindowWidth": 4, "VOILUTFunction": "LINEAR_EXACT"}, [0, 128, 255, 255]),
        ({"WindowCenter": 1000, "WindowWidth": 4}, [0, 170, 255, 255]),
        ({"WindowCenter": 1000, "WindowWidth": 4000, "VOILUTFunction": "SIGMOID"}, [69, 128, 186, 243]),
        ({"RescaleSlope": 0.5, "RescaleIntercept": 1000, **WINDOW}, [64, 128, 191, 255]),
        ({"RescaleSlope": -1, "RescaleIntercept": 0}, [255, 191, 128, 0]),
        ({"VOILUTSequence": lut(999, 12, [0, 4095, 1365]), **WINDOW}, [0, 255, 85, 85]),
        ({"VOILUTSequence": lut(999, 8, [1, 2, 3, 4], "u1")}, [1, 2, 4, 4]),
        ({"VOILUTSequence": lut(65535, 8, [1, 2, 3]), "RescaleIntercept": -1000}, [1, 2, 3, 3]),
        ({"ModalityLUTSequence": lut(999, 16, [10, 50, 20])}, [0, 255, 64, 64]),
        ({"SharedFunctionalGroupsSequence": [item(FrameVOILUTSequence=[item(**WINDOW)])]}, WINDOWED),
    ],
)
def test_modality_then_voi_follow_the_standard(tags, expected):
    assert shown(**tags) == expected


@pytest.mark.parametrize(
    ("photometric", "shape", "inverted", "warned"),
    [
        ("MONOCHROME1", ..., True, False),
        ("MONOCHROME1", "", True, False),
        ("MONOCHROME1", "INVERSE", True, False),
        ("MONOCHROME2", "INVERSE", True, True),
        ("MONOCHROME1", "IDENTITY", False, True),
    ],
)
def test_there_is_at_most_one_inversion(photometric, shape, inverted, warned):
    rendered = render(dicom_bytes(RAMP, PhotometricInterpretation=photometric, PresentationLUTShape=shape, **WINDOW))
    assert rendered.pixels[0].tolist() == [255 - level if inverted else level for level in WINDOWED]
    assert bool(rendered.warnings) == warned


def test_empty_tags_count_as_absent():
    empty = "WindowCenter WindowWidth RescaleSlope RescaleIntercept NumberOfFrames VOILUTFunction HighBit BitsStored"
    rendered = render(dicom_bytes(RAMP, VOILUTSequence=[], ModalityLUTSequence=[], **dict.fromkeys(empty.split())))
    assert (rendered.pixels[0].tolist(), rendered.warnings) == (FULL_RANGE, ())


@pytest.mark.parametrize("width", [b"0     ", b"-5    ", b"NaN   ", b"wide  "])
def test_an_invalid_window_falls_back_with_a_warning(width):
    rendered = render(dicom_bytes(RAMP, **WINDOW).replace(b"2001.0", width))
    assert rendered.pixels[0].tolist() == FULL_RANGE
    assert "window is not valid" in rendered.warnings[0]


def test_a_decimal_comma_is_read():
    assert render(dicom_bytes(RAMP, **WINDOW).replace(b"2001.0", b"2001,0")).pixels[0].tolist() == WINDOWED


def test_an_empty_lut_gives_way_to_the_window():
    assert shown(VOILUTSequence=[Dataset()], **WINDOW) == WINDOWED


def test_bits_outside_the_stored_ones_are_dropped():
    assert shown(RAMP | np.array([0x8000, 0, 0xF000, 0], np.uint16), BitsStored=12) == FULL_RANGE
    assert shown(RAMP << 4 | 0b1010, BitsStored=12, HighBit=15, **WINDOW) == WINDOWED
    assert shown((RAMP.astype(np.int16) - 2000) & 0x0FFF, BitsStored=12) == FULL_RANGE


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.int32])
def test_other_sample_types_are_read(dtype):
    assert shown(RAMP.astype(dtype), **WINDOW) == WINDOWED


def test_float_pixels_are_read():
    values = RAMP.astype(np.float32)
    assert shown(values, PixelData=..., FloatPixelData=values.tobytes(), **WINDOW) == WINDOWED


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.ImplicitVRLittleEndian, None),
        (uid.ExplicitVRBigEndian, None),
        (uid.DeflatedExplicitVRLittleEndian, None),
        (uid.JPEGLosslessSV1, lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k")),
        (uid.JPEG2000Lossless, lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="jp2")),
    ],
)
def test_every_lossless_syntax_gives_the_same_picture(syntax, encode):
    data = dicom_bytes(DEEP, syntax=syntax, frames=encode and [encode(DEEP)])
    assert_array_equal(render(data).pixels, render(dicom_bytes(DEEP)).pixels)


def test_jpeg_colour_is_converted_once():
    colour = np.dstack([picture(seed) for seed in range(3)])
    stream = image_bytes(colour, "JPEG", quality=98, subsampling=1)
    data = dicom_bytes(colour, syntax=uid.JPEGBaseline8Bit, frames=[stream], PhotometricInterpretation="YBR_FULL_422")
    assert np.abs(render(data).pixels.astype(int) - colour).mean() < 2


def test_a_tiff_header_in_the_preamble_does_not_hide_dicom():
    assert render(b"II*\0" + dicom_bytes(RAMP)[4:]).pixels[0].tolist() == FULL_RANGE


@pytest.mark.parametrize(
    ("tags", "warning"),
    [
        ({"BurnedInAnnotation": "YES"}, "BurnedInAnnotation"),
        ({"WindowCenter": 9000, "WindowWidth": 10}, "blank"),
        ({"NumberOfFrames": 2, "PixelData": RAMP.tobytes() + bytes(8)}, "several frames"),
    ],
)
def test_doubtful_pictures_are_warned_about(tags, warning):
    (found,) = render(dicom_bytes(RAMP, **tags)).warnings
    assert warning in found


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"PixelData": ...}, "no pixel data"),
        ({"Rows": 2}, "truncated"),
        ({"Rows": ...}, "lacks Rows"),
        ({"Rows": 60000, "Columns": 60000}, "limit"),
        ({"PhotometricInterpretation": ""}, "lacks PhotometricInterpretation"),
        ({"PhotometricInterpretation": "SECRET"}, "unsupported PhotometricInterpretation"),
        ({"syntax": uid.MPEG2MPML, "frames": [b"video!"]}, "unsupported transfer syntax"),
        ({"syntax": uid.JPEGBaseline8Bit, "frames": [image_bytes(picture(), "JPEG")]}, "disagree on the size"),
    ],
)
def test_refusals_name_the_cause_and_no_header_value(tags, cause):
    with pytest.raises(ImageError, match=cause) as refusal:
        render(dicom_bytes(RAMP, PatientName="SECRET", **tags))
    assert "SECRET" not in str(refusal.value)


def test_the_byte_limit_holds_after_inflating(monkeypatch):
    data = dicom_bytes(np.zeros((200, 200), np.uint16), syntax=uid.DeflatedExplicitVRLittleEndian)
    monkeypatch.setattr(limits, "MAX_IMAGE_BYTES", len(data) * 10)
    with pytest.raises(ImageError, match="limit"):
        render(data)


def test_tags_are_read_from_the_header_alone(tmp_path):
    path = tmp_path / "image"
    path.write_bytes(dicom_bytes(PatientID="p1", PatientSex="", ImageType=["ORIGINAL", "PRIMARY"])[:-100])
    keywords = ["PatientID", "PatientSex", "PatientAge", "ImageType"]
    assert dicom_tags(path, keywords) == {"PatientID": "p1", "ImageType": "ORIGINAL\\PRIMARY"}
    path.write_bytes(png_bytes())
    assert dicom_tags(path, keywords) is None


def test_a_lut_narrower_than_it_declares_is_scaled_from_the_bits_it_uses():
    for bits in (10, 12, 15):
        rendered = render(dicom_bytes(RAMP, VOILUTSequence=lut(0, 16, np.linspace(0, 2**bits - 1, 4001).round())))
        assert np.abs(rendered.pixels[0] - np.array(FULL_RANGE)).max() <= 1
        assert ["fewer bits than it declares" in warning for warning in rendered.warnings] == [True]


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("pads", "dtype", "tags"),
    [
        ([60000], np.uint16, {"PixelPaddingValue": 60000}),
        ([65535], np.uint16, {"PixelPaddingValue": 65535, "BitsStored": 14}),
        ([-9000], np.int16, {"PixelPaddingValue": -9000}),
        ([50000, 55000, 60000], np.uint16, {"PixelPaddingValue": 60000, "PixelPaddingRangeLimit": 50000}),
        ([-900, -500], np.int16, {"PixelPaddingValue": -900, "PixelPaddingRangeLimit": -1}),
    ],
)
def test_padding_is_left_out_of_the_range(pads, dtype, tags, syntax):
    assert shown(np.array([[*RAMP[0], *pads]], dtype), syntax=syntax, **tags)[:4] == FULL_RANGE


@pytest.mark.parametrize(
    ("syntax", "encode", "values"),
    [
        (uid.JPEG2000Lossless, lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k"), DEEP * 16),
        (uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode, DEEP.astype(np.int16) * 4 - 8000),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, DEEP * 16),
    ],
    ids=["2000", "2000 signed", "LS"],
)
def test_a_stream_deeper_than_bits_stored_does_not_wrap_around(syntax, encode, values):
    rendered = render(dicom_bytes(values, syntax=syntax, frames=[encode(values)], BitsStored=12))
    assert_array_equal(rendered.pixels, render(dicom_bytes(values)).pixels)
    assert ["more bits than BitsStored" in warning for warning in rendered.warnings] == [True]


def test_dropping_bits_from_much_of_the_picture_is_warned_about():
    assert "beyond BitsStored" in render(dicom_bytes(DEEP * 16, BitsStored=12)).warnings[0]


ROWS, COLUMNS = np.mgrid[1:49, 1:65]
RECTANGLE = {
    "ShutterLeftVerticalEdge": 5,
    "ShutterRightVerticalEdge": 50,
    "ShutterUpperHorizontalEdge": 9,
    "ShutterLowerHorizontalEdge": 40,
}
IN_RECTANGLE = (COLUMNS >= 5) & (COLUMNS <= 50) & (ROWS >= 9) & (ROWS <= 40)
CIRCLE = {"CenterOfCircularShutter": [20, 35], "RadiusOfCircularShutter": 18}
IN_CIRCLE = np.hypot(ROWS - 20, COLUMNS - 35) <= 18


@pytest.mark.parametrize(
    ("shape", "tags", "visible"),
    [
        ("RECTANGULAR", RECTANGLE, IN_RECTANGLE),
        ("CIRCULAR", CIRCLE | {"ShutterPresentationValue": 65535}, IN_CIRCLE),
        (["RECTANGULAR", "CIRCULAR"], RECTANGLE | CIRCLE, IN_RECTANGLE & IN_CIRCLE),
        ("POLYGONAL", {"VerticesOfThePolygonalShutter": [9, 5, 9, 50, 40, 50, 40, 5]}, IN_RECTANGLE),
    ],
)
def test_a_shutter_hides_what_is_outside_it_and_leaves_it_out_of_the_range(shape, tags, visible):
    rendered = render(dicom_bytes(np.where(visible, DEEP, 60000).astype(np.uint16), ShutterShape=shape, **tags))
    assert set(rendered.pixels[~visible]) == {tags.get("ShutterPresentationValue", 0) >> 8}
    assert_array_equal(rendered.pixels[visible], shown(DEEP[visible][None]))
    assert rendered.warnings == ()


@pytest.mark.parametrize(
    ("tags", "warning"),
    [
        ({"ShutterShape": "BITMAP"}, "shutter"),
        ({"ShutterShape": "CIRCULAR"}, "shutter"),
        ({"ShutterShape": "RECTANGULAR", **dict.fromkeys(RECTANGLE, 0)}, "shutter"),
        ({"PixelAspectRatio": [4, 3]}, "not square"),
        ({"PixelSpacing": [0.1, 0.14]}, "not square"),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.3, 0.15]}, "not square"),
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw detector data"),
        ({"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}, "raw detector data"),
    ],
)
def test_what_cannot_be_corrected_is_warned_about_and_leaves_the_grid_alone(tags, warning):
    rendered = render(dicom_bytes(DEEP, **tags))
    assert [warning in found for found in rendered.warnings] == [True]
    assert_array_equal(rendered.pixels, render(dicom_bytes(DEEP)).pixels)
