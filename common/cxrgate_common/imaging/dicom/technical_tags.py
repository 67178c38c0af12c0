"""The allow-list of tags that a DICOM copy keeps.

Each is a number or a term from a fixed list, and is written anew, so no text of the original can pass in any of them.
"""

from collections.abc import Iterable

import numpy as np
from pydicom.dataset import Dataset
from pydicom.valuerep import format_number_as_ds

from cxrgate_common.imaging.dicom.display import uint16_values
from cxrgate_common.imaging.dicom.header import Header

_DIRECTIONS = {a + b for a in "APRLHF" for b in ("", *"APRLHF")}
_YES_NO = {"YES", "NO"}

# How the image was taken.
_ACQUISITION_TERMS = {
    "Modality": {"CR", "DX", "RG", "RF", "XA", "MG", "CT", "MR", "US", "OT"},
    "ImageType": {"ORIGINAL", "DERIVED", "PRIMARY", "SECONDARY"},
    "BodyPartExamined": {
        *("CHEST", "THORAX", "LUNG", "HEART", "RIB", "STERNUM", "CLAVICLE", "SHOULDER", "NECK", "CHESTABDOMEN"),
        *("ABDOMEN", "PELVIS", "HIP", "SPINE", "CSPINE", "TSPINE", "LSPINE", "SKULL", "HEAD", "BREAST", "EXTREMITY"),
        *("ARM", "ELBOW", "WRIST", "HAND", "LEG", "KNEE", "ANKLE", "FOOT"),
    },
    "ViewPosition": {"PA", "AP", "LL", "RL", "LAT", "LATERAL", "LLD", "RLD", "LLO", "RLO"},
    "ImageLaterality": {"R", "L", "U", "B"},
    "PatientOrientation": _DIRECTIONS,
    "BurnedInAnnotation": _YES_NO,
    "LossyImageCompression": {"00", "01"},
}
_ACQUISITION_NUMBERS = {
    **dict.fromkeys(("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"), 2),
    **dict.fromkeys(("KVP", "DistanceSourceToDetector", "DistanceSourceToPatient"), 1),
}

# How its stored values are displayed.
_DISPLAY_TERMS = {
    "PresentationLUTShape": {"IDENTITY", "INVERSE"},
    "PresentationIntentType": {"FOR PRESENTATION", "FOR PROCESSING"},
    "PixelIntensityRelationship": {"LIN", "LOG"},
}
_WINDOW_TERMS = {"VOILUTFunction": {"LINEAR", "LINEAR_EXACT", "SIGMOID"}}


_SHUTTER_SHAPES = ("RECTANGULAR", "CIRCULAR", "POLYGONAL")
_SHUTTER_NUMBERS = (
    *(f"Shutter{edge}Edge" for edge in ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")),
    *("CenterOfCircularShutter", "RadiusOfCircularShutter", "VerticesOfThePolygonalShutter"),
    "ShutterPresentationValue",
)


def copy_acquisition_tags(header: Header, copy: Dataset) -> None:
    _copy_terms(header, copy, _ACQUISITION_TERMS)
    _copy_numbers(header, copy, _ACQUISITION_NUMBERS)
    _copy_numbers(header.for_first_frame("PixelMeasuresSequence"), copy, {"PixelSpacing": 2})
    _copy_whole_numbers(header, copy, ["PixelAspectRatio"])


def copy_display_tags(header: Header, copy: Dataset) -> None:
    """The copy must have its pixels already."""
    rescale, window = map(header.for_first_frame, ("PixelValueTransformationSequence", "FrameVOILUTSequence"))
    _copy_terms(header, copy, _DISPLAY_TERMS)
    _copy_terms(window, copy, _WINDOW_TERMS)
    _copy_numbers(rescale, copy, {"RescaleSlope": 1, "RescaleIntercept": 1})
    _copy_numbers(window, copy, {"WindowCenter": 1, "WindowWidth": 1})
    if "RescaleSlope" in copy:
        copy.RescaleType = "US"  # unspecified
    if (sign := header.number("PixelIntensityRelationshipSign")) in (1, -1):
        copy.PixelIntensityRelationshipSign = int(sign)
    _copy_table(rescale, copy, "ModalityLUTSequence")
    _copy_table(window, copy, "VOILUTSequence")
    for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit"):
        if (value := header.number(keyword)) is not None:
            signed = copy.PixelRepresentation == 1
            copy.add_new(keyword, "SS" if signed else "US", _in_16_bits(int(value), signed))


def copy_shutter_tags(header: Header, copy: Dataset) -> None:
    shutter = header.for_first_frame("FrameDisplayShutterSequence")
    copy.ShutterShape = [shape for shape in _SHUTTER_SHAPES if shape in shutter.text("ShutterShape").upper()]
    _copy_whole_numbers(shutter, copy, _SHUTTER_NUMBERS)


def _copy_table(header: Header, copy: Dataset, keyword: str) -> None:
    """The first lookup table's numbers, without its explanation or anything else in its item."""
    original = header.item(keyword)
    if original is None or len(descriptor := uint16_values(original, "LUTDescriptor").tolist()) != 3:
        return
    count, first, bits = descriptor
    signed = original.dataset["LUTDescriptor"].VR == "SS"
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if signed else "US", [count, _in_16_bits(first, signed), bits])
    item.add_new("LUTData", "OW", uint16_values(original, "LUTData")[: count or 2**16].astype("<u2").tobytes())
    if keyword == "ModalityLUTSequence":
        item.ModalityLUTType = "US"
    setattr(copy, keyword, [item])


def _in_16_bits(value: int, signed: bool) -> int:
    return int(np.array(value & 0xFFFF, np.uint16).view(np.int16 if signed else np.uint16))


def _copy_whole_numbers(header: Header, copy: Dataset, keywords: Iterable[str]) -> None:
    for keyword in keywords:
        if (numbers := header.numbers(keyword)) and max(map(abs, numbers)) < 2**31:
            setattr(copy, keyword, [round(number) for number in numbers])


def _copy_terms(header: Header, copy: Dataset, allowed: dict[str, set[str]]) -> None:
    for keyword, terms in allowed.items():
        count = 2 if keyword in ("ImageType", "PatientOrientation") else 1
        values = header.text(keyword).upper().split("\\")[:count]
        if len(values) == count and terms.issuperset(values):
            setattr(copy, keyword, "\\".join(values))


def _copy_numbers(header: Header, copy: Dataset, counts: dict[str, int]) -> None:
    for keyword, count in counts.items():
        texts = [format_number_as_ds(number) for number in header.numbers(keyword)[:count]]
        if len(texts) == count:
            setattr(copy, keyword, "\\".join(texts))
