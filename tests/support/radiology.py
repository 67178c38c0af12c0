"""DICOM studies as a radiology department stores them: radiographs among overlays and reports."""

import zlib

import numpy as np
from pydicom import uid

from support.pictures import dicom_bytes

_NO_PIXELS = dict.fromkeys(
    ["PixelData", "Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation", "BitsAllocated", "BitsStored"], ...
)


def study_uid(name):
    return f"2.25.{zlib.crc32(name.encode())}"


def radiograph(accession, pixels=100, *, number=1, study=None, **tags):
    """`pixels` is an 8-bit picture, or one grey level. `study` tells apart studies that share an accession number."""
    study = study_uid(study or accession)
    defaults = {
        "AccessionNumber": accession,
        "StudyInstanceUID": study,
        "SeriesInstanceUID": f"{study}.{number}",
        "SOPInstanceUID": f"{study}.{number}.1",
        "PatientID": f"P{study[5:]}",
        "StudyDate": "20240131",
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "ViewPosition": "PA",
        "WindowCenter": 128,
        "WindowWidth": 256,
    }
    return dicom_bytes(np.full((8, 8), pixels, np.uint8) if np.isscalar(pixels) else pixels, **defaults | tags)


def overlay(accession, **tags):
    """An AI product's picture of its findings, which has copied the radiograph's header. It is bright."""
    return radiograph(accession, 199, **{"number": 8, "SOPClassUID": uid.SecondaryCaptureImageStorage} | tags)


def report(accession, **tags):
    return radiograph(accession, number=9, SOPClassUID=uid.BasicTextSRStorage, Modality="SR", **_NO_PIXELS | tags)
