"""A DICOM file for a model that takes nothing else, built from nothing: pixels, allowed technical tags and new UIDs.

The pixels are decoded and stored uncompressed, which leaves behind a codec's comments and overlays in spare bits.
"""

import hmac
import io
import secrets
import uuid
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from cxrgate_common.imaging.dicom.frames import Frame, first_frame
from cxrgate_common.imaging.dicom.header import Header, read_header
from cxrgate_common.imaging.dicom.regions import shuttered
from cxrgate_common.imaging.dicom.technical_tags import copy_acquisition_tags, copy_display_tags, copy_shutter_tags
from cxrgate_common.imaging.formats import decoding, identify
from cxrgate_common.imaging.raster import Pixels
from cxrgate_common.imaging.rendering import Encoded, render

MEDIA_TYPE = "application/dicom"

_RADIOGRAPH_CLASSES = {
    uid.ComputedRadiographyImageStorage: "CR",
    uid.DigitalXRayImageStorageForPresentation: "DX",
    uid.DigitalXRayImageStorageForProcessing: "DX",
}
# The standard wants these present, and lets them be empty.
_EMPTY_TAGS = (
    *("PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID", "AccessionNumber"),
    *("ReferringPhysicianName", "Manufacturer"),
)
# It never leaves the process, so a new UID cannot be tied to the original even by someone who has both.
_UID_KEY = secrets.token_bytes(32)


class StudyCopier:
    """Copies the images of one study. They share a StudyInstanceUID, and every copy is a new instance.

    The study's UID follows from the first image's own, so two copiers in one process agree on it.
    """

    def __init__(self) -> None:
        self._study_uid: str | None = None
        self._count = 0

    def copy(self, data: bytes, view_position: str | None = None) -> Encoded:
        """`data` is an image in any supported format. `view_position` is for one that does not state its own."""
        # Rendered first, so that a file gets the same refusals and warnings whichever format a model takes.
        name, rendered, copy = identify(data), render(data), Dataset()
        with decoding(name):
            header = read_header(io.BytesIO(data)) if name == "DICOM" else None
            if header:
                copy_acquisition_tags(header, copy)
            if not (header and _keep_stored_values(header, data, copy)):
                _store_picture(rendered.pixels, copy)
            _set_class(header, copy)
            self._set_identity(header, copy)
            if view_position and "ViewPosition" not in copy:
                copy.ViewPosition = view_position
            copy.file_meta = FileMetaDataset()
            copy.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            file = io.BytesIO()
            copy.save_as(file, enforce_file_format=True)
        return Encoded(file.getvalue(), MEDIA_TYPE, rendered.warnings)

    def _set_identity(self, header: Header | None, copy: Dataset) -> None:
        def new_uid(keyword: str, scope: str) -> str:
            original = header.text(keyword) if header else ""
            return _derived_uid([keyword, scope, original]) if original else uid.generate_uid(None)

        # Some anonymisers give every file one study UID, so the patient counts too.
        self._study_uid = self._study_uid or new_uid("StudyInstanceUID", header.text("PatientID") if header else "")
        self._count += 1
        copy.StudyInstanceUID = self._study_uid
        copy.SeriesInstanceUID = new_uid("SeriesInstanceUID", self._study_uid)
        copy.SOPInstanceUID = uid.generate_uid(None)
        copy.SeriesNumber, copy.InstanceNumber = None, self._count
        copy.PatientName, copy.PatientID = "ANONYMOUS", self._study_uid[-16:]
        copy.PatientIdentityRemoved = "YES"
        copy.DeidentificationMethod = "cxrgate: allow-list of technical tags; pixels not cleaned"
        for keyword in _EMPTY_TAGS:
            setattr(copy, keyword, "")


def _derived_uid(parts: Sequence[str]) -> str:
    digest = hmac.digest(_UID_KEY, repr(parts).encode(), "sha256")
    return f"2.25.{uuid.UUID(bytes=digest[:16], version=4).int}"


def _keep_stored_values(header: Header, data: bytes, copy: Dataset) -> bool:
    """Keeps grey pixels at their full depth, with what displays them. False for any that a radiograph cannot hold."""
    frame = first_frame(header, header.inflated or data, [])
    if not frame.photometric.startswith("MONOCHROME") or frame.values.itemsize > 2:
        return False
    if (hidden := shuttered(header, frame.values.shape, [])) is not None:
        # A shutter may be there to cover a name, so what it hides is not sent.
        frame = replace(frame, values=np.where(hidden, frame.values[~hidden].min(), frame.values))
        copy_shutter_tags(header, copy)
    _store(frame, copy)
    copy_display_tags(header, copy)
    return True


def _store_picture(pixels: Pixels, copy: Dataset) -> None:
    is_grey = pixels.ndim == 2
    _store(Frame(pixels, "MONOCHROME2" if is_grey else "RGB", 8, signed=False), copy)
    if is_grey:
        # This window changes no value.
        copy.WindowCenter, copy.WindowWidth, copy.PresentationLUTShape = "128", "256", "IDENTITY"
        copy.RescaleIntercept, copy.RescaleSlope, copy.RescaleType = "0", "1", "US"


def _store(frame: Frame, copy: Dataset) -> None:
    values = frame.values
    copy.Rows, copy.Columns = values.shape[:2]
    copy.SamplesPerPixel = 3 if values.ndim == 3 else 1
    if values.ndim == 3:
        copy.PlanarConfiguration = 0
    copy.PhotometricInterpretation = frame.photometric
    copy.BitsAllocated, copy.BitsStored, copy.HighBit = values.itemsize * 8, frame.bits, frame.bits - 1
    copy.PixelRepresentation = int(frame.signed)
    stored = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    copy.add_new("PixelData", "OW" if values.itemsize == 2 else "OB", stored)


def _set_class(header: Header | None, copy: Dataset) -> None:
    """A radiograph keeps its class, and a grey picture becomes one, as products turn secondary captures away."""
    original = uid.UID(header.text("SOPClassUID")) if header else uid.DigitalXRayImageStorageForPresentation
    if original in _RADIOGRAPH_CLASSES and copy.SamplesPerPixel == 1:
        copy.SOPClassUID = original
        copy.setdefault("Modality", _RADIOGRAPH_CLASSES[original])
    else:
        copy.SOPClassUID, copy.ConversionType = uid.SecondaryCaptureImageStorage, "WSD"
        copy.setdefault("Modality", "OT")
    if header is None:
        copy.ImageType, copy.BodyPartExamined = ["DERIVED", "PRIMARY"], "CHEST"
        if copy.Modality == "DX":
            copy.PresentationIntentType = "FOR PRESENTATION"
