"""DICOM: the header, the first frame's stored values, and the standard's way of displaying them."""

import io

from pydicom import uid

from cxrgate_common.imaging.dicom.display import display
from cxrgate_common.imaging.dicom.frames import first_frame
from cxrgate_common.imaging.dicom.header import read_header
from cxrgate_common.imaging.dicom.regions import pixel_aspect, shutter_level, shuttered
from cxrgate_common.imaging.raster import Pixels, note_distortion

_RAW_CLASSES = (
    uid.DigitalXRayImageStorageForProcessing,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalIntraOralXRayImageStorageForProcessing,
)


def render(data: bytes, notes: list[str]) -> Pixels:
    header = read_header(io.BytesIO(data))
    frame = first_frame(header, header.inflated or data, notes)
    if header.text("BurnedInAnnotation").upper() == "YES":
        notes.append("BurnedInAnnotation is set: the pixels may show text that identifies the patient.")
    if (header.number("NumberOfFrames") or 1) > 1:
        notes.append("the file holds several frames, and only the first is used.")
    if header.text("PresentationIntentType").upper() == "FOR PROCESSING" or header.text("SOPClassUID") in _RAW_CLASSES:
        notes.append("the image is FOR PROCESSING: raw detector data, not meant for display. Export FOR PRESENTATION.")
    note_distortion(pixel_aspect(header), notes)
    hidden = shuttered(header, frame.values.shape, notes)
    pixels = display(header, frame, hidden, notes)
    if hidden is not None:
        pixels = pixels.copy()
        pixels[hidden] = shutter_level(header)
    return pixels
