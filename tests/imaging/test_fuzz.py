"""Whatever the bytes, a reader gives a picture or one clear sentence, and prints nothing."""

import logging
import random
import re
import zlib

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from pydicom import uid

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import encode_for_chat, read_mask, render
from support.pictures import dicom_bytes, image_bytes, picture, png_bytes

GREY = picture(0, 16, 24)
DEEP = GREY.astype(np.uint16) * 16
COLOUR = np.dstack([picture(seed, 16, 24) for seed in (1, 2, 3)])
MUTATIONS = 250


def dicom(syntax, stream=None):
    tags = {"PatientName": "SECRET", "WindowCenter": 2000, "WindowWidth": 4000, "BitsStored": 12}
    return dicom_bytes(DEEP, syntax=syntax, frames=stream and [stream], **tags)


def run_lengths():
    planes = [imagecodecs.packbits_encode(plane.astype(np.uint8).tobytes()) for plane in (DEEP >> 8, DEEP)]
    return np.array([2, 64, 64 + len(planes[0])] + [0] * 13, "<u4").tobytes() + b"".join(planes)


FILES = {
    "png": png_bytes(GREY),
    "png 16 bits": png_bytes(DEEP),
    "png palette": png_bytes(Image.fromarray(COLOUR).quantize(16), transparency=2),
    "jpeg": image_bytes(GREY, "JPEG"),
    "jpeg progressive": image_bytes(COLOUR, "JPEG", progressive=True),
    "tiff": image_bytes(DEEP, "TIFF"),
    "tiff lzw": image_bytes(COLOUR, "TIFF", compression="tiff_lzw"),
    "tiff jpeg": image_bytes(GREY, "TIFF", compression="jpeg"),
    "dicom explicit": dicom(uid.ExplicitVRLittleEndian),
    "dicom implicit": dicom(uid.ImplicitVRLittleEndian),
    "dicom deflated": dicom(uid.DeflatedExplicitVRLittleEndian),
    "dicom rle": dicom(uid.RLELossless, run_lengths()),
    "dicom jpeg": dicom(uid.JPEGLosslessSV1, imagecodecs.jpeg8_encode(DEEP, lossless=True, bitspersample=12)),
    "dicom jpeg-ls": dicom(uid.JPEGLSLossless, imagecodecs.jpegls_encode(DEEP)),
    "dicom jpeg 2000": dicom(uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(DEEP, codecformat="j2k")),
}


def mutated(data, rng):
    changed = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(changed))
        new = rng.choice([rng.randbytes(1), rng.randbytes(4), b"\xff" * 4, bytes(4)])
        changed[at : at + rng.choice([len(new)] * 4 + [0, 9])] = new
    return with_right_checksums(changed) if data.startswith(b"\x89PNG") else bytes(changed)


def with_right_checksums(png):
    """Otherwise no change would get as far as the decoder."""
    at = 8
    while (end := at + 8 + int.from_bytes(png[at : at + 4])) + 4 <= len(png):
        png[end : end + 4] = zlib.crc32(png[at + 4 : end]).to_bytes(4)
        at = end + 4
    return bytes(png)


def attempt(reader, data):
    try:
        return reader(data)
    except ImageError as error:
        message = str(error)
    assert re.fullmatch(r"[^\n]{20,140}\.", message)
    assert "SECRET" not in message
    return None


@pytest.mark.parametrize("name", FILES)
def test_changed_bytes_give_a_picture_or_a_clear_refusal(name, capfd, recwarn, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler()])
    rng = random.Random(name)
    refused = 0
    for _ in range(MUTATIONS):
        data = mutated(FILES[name], rng)
        rendered, _, mask = (attempt(reader, data) for reader in (render, encode_for_chat, read_mask))
        refused += rendered is None
        assert rendered is None or (rendered.pixels.dtype == np.uint8 and rendered.pixels.shape[2:] in ((), (3,)))
        assert mask is None or (mask.dtype.kind in "iu" and mask.ndim == 2)
    assert 0 < refused < MUTATIONS
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_is_never_padded(name):
    data = FILES[name]
    whole = render(data).pixels
    for length in [*range(0, len(data), 7), *range(len(data) - 16, len(data))]:
        rendered = attempt(render, data[:length])
        assert (attempt(encode_for_chat, data[:length]) is None) == (rendered is None)
        if rendered is not None:  # only bytes that hold no pixels were lost
            assert_array_equal(rendered.pixels, whole)
