"""A 2500 × 3000 DICOM file to a 1024 px PNG, beside pydicom's and Pillow's defaults."""

import io
import statistics
import time
from collections.abc import Callable, Iterator

import numpy as np
import pydicom
from PIL import Image
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from benchmarks.figures import Figure, require
from benchmarks.workbench import Workbench
from cxrgate_common.imaging import encode_for_chat, render

_SIDE = 1024


def measure(bench: Workbench) -> Iterator[Figure]:
    file = _large_file(bench)
    ways: list[Callable[[], bytes]] = [lambda: encode_for_chat(file, _SIDE).data, lambda: _by_defaults(file)]
    first, second = (np.asarray(Image.open(io.BytesIO(way())), float) for way in ways)
    require(first.shape == second.shape and np.abs(first - second).mean() < 1, "the two pictures differ.")
    rounds = [[_milliseconds(way) for way in ways] for _ in range(15)]
    ours, peer = (statistics.median(times) for times in zip(*rounds, strict=True))
    work = f"a 2500 × 3000 DICOM to a {_SIDE} px PNG"
    yield Figure(work, f"{ours:.1f} ms", f"pydicom and Pillow {peer:.0f} ms", peer / ours, " times faster")


def _milliseconds(way: Callable[[], bytes]) -> float:
    started = time.perf_counter()
    way()
    return 1000 * (time.perf_counter() - started)


def _large_file(bench: Workbench) -> bytes:
    """A real radiograph, enlarged, with a detector's noise put back: uncompressed, 12 bits, windowed."""
    source = bench.shared / "data" / "dicom" / "files" / "RG1_J2KI.dcm"
    picture = Image.fromarray(render(source.read_bytes()).pixels).convert("F")
    values = 16 * np.asarray(picture.resize((2500, 3000), Image.Resampling.BICUBIC))
    values = (values + np.random.default_rng(0).normal(0, 8, values.shape)).clip(0, 4095).astype(np.uint16)
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.DigitalXRayImageStorageForPresentation
    dataset.set_pixel_data(values, "MONOCHROME2", 12)
    dataset.WindowCenter, dataset.WindowWidth = 2048, 3800
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def _by_defaults(file: bytes) -> bytes:
    dataset = pydicom.dcmread(io.BytesIO(file))
    values = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset)
    picture = Image.fromarray((values * (255 / 4095) + 0.5).astype(np.uint8))
    picture.thumbnail((_SIDE, _SIDE))
    png = io.BytesIO()
    picture.save(png, "PNG")
    return png.getvalue()
