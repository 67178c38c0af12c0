"""What a product that needs DICOM is sent."""

import io
import struct

import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_array_equal
from PIL.PngImagePlugin import PngInfo
from pydicom import Dataset, uid
from pydicom.datadict import DicomDictionary

from cxrgate_common.imaging import render
from cxrgate_common.imaging.dicom.copying import StudyCopier
from cxrgate_common.v1 import gateway_pb2 as pb
from support.gateway import classify, gateway_for
from support.pictures import dicom_bytes, image_bytes, picture, png_bytes
from support.vendor_api import VendorApi

NAME, DATE, ROOT_UID = "SMITHSON", "19570314", "1.2.826.0.1.3680043.9.7777"
PLANTED = {"UI": f"{ROOT_UID}.1", "DA": DATE, "DT": DATE} | dict.fromkeys(
    ("PN", "LO", "SH", "ST", "LT", "UT", "UC", "CS", "AE", "UR"), NAME
)
PIXELS = picture().astype(np.uint16) * 16
KEYS = {"backend": "rest", "response": {"scores": {"Mass": "mass"}}}


def read(data):
    return pydicom.dcmread(io.BytesIO(data))


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def table(descriptor, entries, vr="US", **tags):
    lut = item(**tags)
    lut.add_new("LUTDescriptor", vr, descriptor)
    lut.add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return [lut]


def with_identifiers(data):
    """An identifier in every tag of the standard that holds text, a date or a UID, and wherever else one can hide."""
    dataset = read(data)
    for tag, (vr, *_) in DicomDictionary.items():
        if vr in PLANTED and 0x00080000 <= tag < 0x7FE00000 and tag not in dataset and tag != 0x00080005:
            dataset.add_new(tag, vr, PLANTED[vr])
    dataset.SOPInstanceUID = f"{ROOT_UID}.2"
    dataset.ImageType = ["ORIGINAL", "PRIMARY", NAME]
    dataset.private_block(0x0009, NAME, create=True).add_new(1, "OB", NAME.encode())
    dataset.RequestAttributesSequence = [item(ScheduledProtocolCodeSequence=[item(CodeMeaning=NAME)])]
    dataset.VOILUTSequence = table([4096, 0, 12], range(4096), LUTExplanation=NAME, PatientName=NAME)
    dataset.VOILUTSequence[0].LUTData += NAME.encode()
    dataset.add_new(0x60003000, "OW", NAME.encode())  # an overlay plane
    dataset.add_new(0x60004000, "LT", NAME)
    dataset.DataSetTrailingPadding = NAME.encode()
    dataset.file_meta.SourceApplicationEntityTitle = dataset.file_meta.ImplementationVersionName = NAME
    dataset.preamble = NAME.encode().ljust(128)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def commented_jpeg_2000():
    stream = imagecodecs.jpeg2k_encode(PIXELS, codecformat="j2k", reversible=True)
    end = 4 + struct.unpack_from(">H", stream, 4)[0]
    return stream[:end] + struct.pack(">HHH", 0xFF64, 4 + len(NAME), 1) + NAME.encode() + stream[end:]


async def test_no_identifier_reaches_the_server():
    text = PngInfo()
    text.add_text("Patient", NAME)
    jpeg = image_bytes(picture(), "JPEG", comment=NAME)
    originals = [
        dicom_bytes(PIXELS),
        dicom_bytes(PIXELS, syntax=uid.ImplicitVRLittleEndian),
        dicom_bytes(picture(), syntax=uid.JPEGBaseline8Bit, frames=[jpeg]),
        dicom_bytes(PIXELS, syntax=uid.JPEG2000Lossless, frames=[commented_jpeg_2000()]),
        dicom_bytes(np.dstack([picture(seed) for seed in range(3)]), PlanarConfiguration=0),
    ]
    assert all(NAME.encode() in file for file in originals[2:4])
    files = [*map(with_identifiers, originals), png_bytes(pnginfo=text), jpeg]
    with VendorApi(lambda _: {"mass": 1}) as api:
        async with gateway_for(api.url, **KEYS, request={"format": "dicom"}) as gateway:
            for file in files:
                assert (await classify(gateway, "Mass", image=file)).scores[0].value == 1
    for file, post in zip(files, api.posts, strict=True):
        assert NAME.encode() in file
        assert [
            each for each in (NAME, DATE, ROOT_UID) if each.encode() in post.body or each in str(post.headers)
        ] == []
        ((_, name, media_type, sent),) = post.parts()
        assert (name, media_type) == ("image1.dcm", "application/dicom")
        assert [tag for tag in read(sent).keys() if tag.is_private or tag.group >> 8 == 0x60] == []  # noqa: SIM118
        assert_array_equal(render(sent).pixels, render(file).pixels)


def test_an_overlay_in_the_spare_bits_and_what_a_shutter_covers_stay_behind():
    marked = PIXELS.copy()
    marked[:4, :20] |= 0x8000
    assert_array_equal(read(StudyCopier().copy(dicom_bytes(marked, BitsStored=12)).data).PixelData, PIXELS.tobytes())
    edges = {"LeftVertical": 1, "RightVertical": 64, "UpperHorizontal": 9, "LowerHorizontal": 48}
    file = dicom_bytes(PIXELS, ShutterShape="RECTANGULAR", **{f"Shutter{name}Edge": at for name, at in edges.items()})
    sent = StudyCopier().copy(file).data
    assert np.ptp(read(sent).pixel_array[:8]) == 0
    assert_array_equal(read(sent).pixel_array[8:], PIXELS[8:])
    assert_array_equal(render(sent).pixels, render(file).pixels)


def test_the_stored_values_and_the_technical_tags_are_kept():
    kept = {"ViewPosition": "AP", "BodyPartExamined": "CHEST", "ImagerPixelSpacing": [0.139, 0.139], "KVP": 120}
    kept |= {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, "WindowCenter": 2000, "WindowWidth": 3000}
    kept |= {"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR", "PatientOrientation": ["L", "F"]}
    sent = StudyCopier().copy(dicom_bytes(PIXELS, BurnedInAnnotation="YES", **kept), "PA")
    copy = read(sent.data)
    assert {keyword: copy.get(keyword) for keyword in kept} == kept
    assert_array_equal(copy.pixel_array, PIXELS)
    assert (copy.BurnedInAnnotation, "BurnedInAnnotation" in sent.warnings[0]) == ("YES", True)


@pytest.mark.parametrize(
    "tags",
    [
        {"syntax": uid.ExplicitVRBigEndian, "RescaleSlope": -2, "RescaleIntercept": 0.1},
        {"syntax": uid.DeflatedExplicitVRLittleEndian, "PresentationLUTShape": "INVERSE"},
        {"WindowCenter": [900, 5], "WindowWidth": [700, 5], "VOILUTFunction": "SIGMOID"},
        {"pixels": PIXELS.astype(np.int16) - 2000, "VOILUTSequence": table([40000, -2000, 16], range(40000), "SS")},
        {"ModalityLUTSequence": table([0, 0, 16], np.arange(2**16) ** 0.5 * 255)},
        {"pixels": np.pad(PIXELS, 3, constant_values=60000), "PixelPaddingValue": 60000},
        {"SharedFunctionalGroupsSequence": [item(FrameVOILUTSequence=[item(WindowCenter=900, WindowWidth=700)])]},
        {"pixels": picture(0, 7, 9)},
        {"pixels": PIXELS.astype(np.uint32) << 10},
    ],
    ids=lambda tags: list(tags)[-1],
)
def test_the_copy_shows_the_same_picture(tags):
    file = dicom_bytes(**tags)
    assert_array_equal(render(StudyCopier().copy(file).data).pixels, render(file).pixels)


async def test_uids_are_new_and_agree_within_a_study():
    def image(study, series, view=pb.VIEW_UNSPECIFIED, patient="1"):
        uids = {"StudyInstanceUID": f"{ROOT_UID}.{study}", "SeriesInstanceUID": f"{ROOT_UID}.{study}.{series}"}
        return pb.Image(data=dicom_bytes(PatientID=patient, **uids), view=view)

    pictures = [pb.Image(data=png_bytes(), view=view) for view in (pb.VIEW_FRONTAL, pb.VIEW_LATERAL)]
    calls = [[image(1, 1), image(1, 2)], [image(1, 1)], [image(2, 1)], [image(1, 1, patient="2")], pictures, pictures]
    request = {"format": "dicom", "study": True, "view_position": "PA"}
    with VendorApi(lambda _: {"mass": 1}) as api:
        async with gateway_for(api.url, **KEYS, request=request) as gateway:
            for first, *others in calls:
                findings = [pb.Finding(label="Mass")]
                await gateway.classify(
                    pb.ClassifyRequest(model="m", image=first, other_images=others, findings=findings)
                )
    copies = [read(part[3]) for post in api.posts for part in post.parts()]

    def groups(keyword):
        values = [copy.get(keyword) for copy in copies]
        return [values.index(value) for value in values]

    assert groups("StudyInstanceUID") == groups("PatientID") == [0, 0, 0, 3, 4, 5, 5, 7, 7]
    assert groups("SeriesInstanceUID") == [0, 1, 0, 3, 4, 5, 6, 7, 8]
    assert groups("SOPInstanceUID") == list(range(9))
    assert all(copy.StudyInstanceUID.is_valid and copy.SOPInstanceUID.startswith("2.25.") for copy in copies)
    assert [(copy.Modality, copy.SOPClassUID.keyword, copy.ViewPosition) for copy in copies[-2:]] == [
        ("DX", "DigitalXRayImageStorageForPresentation", position) for position in ("PA", "LATERAL")
    ]
    assert_array_equal(copies[-1].pixel_array, picture())
