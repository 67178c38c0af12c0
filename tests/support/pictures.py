"""Small image files for tests."""

import io
import struct
import zlib

import numpy as np
from PIL import Image


def picture(seed=0, height=48, width=64):
    """Smooth 8-bit grey pixels that differ with the seed and have no symmetry."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 6), dtype=np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))


def image_bytes(pixels, format, **options):
    """An array or a Pillow image as a file, with Pillow's save options."""
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, format, **options)
    return file.getvalue()


def png_bytes(pixels=None, **options):
    return image_bytes(picture() if pixels is None else pixels, "PNG", **options)


def png_chunk(kind, body):
    return struct.pack(">I4s", len(body), kind) + body + struct.pack(">I", zlib.crc32(kind + body))


def decoded(data):
    """What a model server that uses Pillow sees in these bytes."""
    return np.array(Image.open(io.BytesIO(data)))


def dicom_bytes(pixels=None, *, syntax="1.2.840.10008.1.2.1", frames=None, **tags):
    """A DICOM file of `pixels`. `frames` are its compressed streams; a tag set to ... is left out."""
    from pydicom import Dataset, FileMetaDataset, encaps, uid

    pixels = picture().astype(np.uint16) * 16 if pixels is None else pixels
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    stored = pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
    defaults = {
        "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
        "SOPInstanceUID": "2.25.1",
        "Modality": "DX",
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 3 if pixels.ndim == 3 else 1,
        "PhotometricInterpretation": "RGB" if pixels.ndim == 3 else "MONOCHROME2",
        "BitsAllocated": pixels.itemsize * 8,
        "BitsStored": pixels.itemsize * 8,
        "HighBit": (tags.get("BitsStored") if isinstance(tags.get("BitsStored"), int) else pixels.itemsize * 8) - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": encaps.encapsulate(frames) if frames else stored,
    }
    for keyword, value in (defaults | tags).items():
        if value is not ...:
            setattr(dataset, keyword, value)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def textured(seed, side=256):
    """Like radiographs, these pictures share their outline and differ in fine detail."""
    grain = np.random.default_rng(seed).normal(0, 8, (80, 80)).astype(np.float32)
    fine = np.array(Image.fromarray(grain).resize((side, side), Image.Resampling.BICUBIC))
    return (picture(0, side, side) * 0.7 + 40 + fine).clip(0, 255).astype(np.uint8)


def _resized(pixels, height, width, method=Image.Resampling.BILINEAR):
    return np.array(Image.fromarray(pixels).resize((width, height), method))


def _jpeg(pixels, quality):
    return decoded(image_bytes(pixels, "JPEG", quality=quality))


def _windowed(pixels, low=0, high=255, gamma=1):
    return np.rint(255 * ((np.arange(256) - low) / (high - low)).clip(0, 1) ** gamma).astype(np.uint8)[pixels]


def _clipped(pixels, percentiles, gamma=1):
    return _windowed(pixels, *np.percentile(pixels[::4, ::4], percentiles), gamma)


# The ways in which one image turns up twice.
COPIES = {
    "resized to 224": lambda pixels: _resized(pixels, 224, 224),
    "resized to 128": lambda pixels: _resized(pixels, 128, 128),
    "stretched, nearest neighbour": lambda pixels: _resized(pixels, 200, 224, Image.Resampling.NEAREST),
    "JPEG 30": lambda pixels: _jpeg(pixels, 30),
    "resized to 224, JPEG 50": lambda pixels: _jpeg(_resized(pixels, 224, 224), 50),
    "gamma 0.5": lambda pixels: _windowed(pixels, gamma=0.5),
    "gamma 2": lambda pixels: _windowed(pixels, gamma=2),
    "a quarter of the contrast": lambda pixels: _windowed(pixels, -300, 720),
    "20% clipped at each end": lambda pixels: _clipped(pixels, (20, 80)),
    "the brighter half clipped": lambda pixels: _clipped(pixels, (0, 50)),
    "inverted": lambda pixels: ~pixels,
    "all at once": lambda pixels: _jpeg(_resized(~_clipped(pixels, (10, 90), 1.5), 256, 256), 70),
}
