"""DICOM: the header, the first frame's stored values, and the standard's way of displaying them."""

import io

from cxrgate_common.imaging.dicom.display import display
from cxrgate_common.imaging.dicom.frames import first_frame
from cxrgate_common.imaging.dicom.header import read_header
from cxrgate_common.imaging.raster import Pixels


def render(data: bytes, notes: list[str]) -> Pixels:
    header = read_header(io.BytesIO(data))
    frame = first_frame(header, header.inflated or data)
    if header.text("BurnedInAnnotation").upper() == "YES":
        notes.append("BurnedInAnnotation is set: the pixels may show text that identifies the patient.")
    if (header.number("NumberOfFrames") or 1) > 1:
        notes.append("the file holds several frames, and only the first is used.")
    return display(header, frame, notes)
