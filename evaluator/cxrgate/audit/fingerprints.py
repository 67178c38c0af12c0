"""A summary of each image that survives resizing, re-encoding and re-windowing. docs/leakage.md has the method.

Chest radiographs share their outline, so the summary keeps only fine detail: where ribs and vessels cross.
"""

import hashlib
import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cxrgate.sources.reading import UnreadableError, read_image
from cxrgate.sources.volumes import open_volume
from cxrgate_common.cores import usable_cores
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import render
from cxrgate_common.imaging.nifti import is_nifti
from cxrgate_common.imaging.slices import axial_plane

BLOCKS_A_SIDE = 15
NO_PEAK = 255
_BLOCK = 4
_SIDE = BLOCKS_A_SIDE * _BLOCK + 4  # the thumbnail: the filter takes one pixel from each edge, and one more is dropped
_WORDS = -(-((BLOCKS_A_SIDE * _BLOCK) ** 2) // 64)
_FLAT = 0.02  # grey levels
_WEAK_CELLS = 26  # of the 64 in a region
_LEAST_SIDE = 32  # smaller pictures have too few independent cells to tell a copy from chance
_FILES_A_BATCH = 256
_MOST_FAILURES_IN_A_ROW = 25
_SLICE_SIDE = 512  # a volume is known by its middle slice

FINGERPRINT = np.dtype(
    [
        ("digest", "u8", 2),  # of the rendered pixels
        ("signs", "u8", _WORDS),  # a bit a cell: whether its detail is positive
        ("strong", "u8", _WORDS),  # a bit a cell: whether its sign can be trusted
        ("peaks", "u1", BLOCKS_A_SIDE**2),  # for each block: twice the place of its strongest cell, plus the sign
    ],
    align=True,
)


@dataclass(frozen=True)
class Fingerprints:
    paths: list[str]  # the locations of the readable files, in the order given
    rows: NDArray[np.void]  # one FINGERPRINT a path
    unreadable: dict[str, str] = field(default_factory=dict)  # and why


def fingerprint_files(paths: Iterable[str], advance: Callable[[int], object] | None = None) -> Fingerprints:
    """Holds one image a core at a time. `advance` is told of each further number of files done."""
    paths = list(paths)
    rows = np.zeros(len(paths), FINGERPRINT)
    readable: list[str] = []
    unreadable: dict[str, str] = {}
    outage = 0
    with ThreadPoolExecutor(usable_cores()) as pool:
        batches = (paths[start : start + _FILES_A_BATCH] for start in range(0, len(paths), _FILES_A_BATCH))
        results = itertools.chain.from_iterable(pool.map(_fingerprint_file, batch) for batch in batches)
        for path, result in zip(paths, results, strict=True):
            outage = outage + 1 if isinstance(result, UnreadableError) and result.store_is_down else 0
            if isinstance(result, UnreadableError):
                if outage == _MOST_FAILURES_IN_A_ROW:
                    pool.shutdown(cancel_futures=True)
                    raise result
                unreadable[path] = f"the file cannot be read ({result.reason}); check its path."
            elif isinstance(result, str):
                unreadable[path] = result
            else:
                rows[len(readable)] = result
                readable.append(path)
            if advance:
                advance(1)
    return Fingerprints(readable, rows[: len(readable)], unreadable)


def _fingerprint_file(path: str) -> NDArray[np.void] | str | UnreadableError:
    try:
        if is_nifti(path):
            with open_volume(path) as volume:
                return fingerprint(axial_plane(volume.grid, _SLICE_SIDE).grey(volume))
        return fingerprint(render(read_image(path)).pixels)
    except ImageError as error:
        return str(error)
    except UnreadableError as error:
        return error


def fingerprint(pixels: NDArray[np.uint8]) -> NDArray[np.void]:
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return summarise(detail(pixels), digest.digest())


def detail(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The thumbnail's second difference down and then across, which is blind to shading and to straight borders."""
    cells = np.asarray(Image.fromarray(pixels).convert("F").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    if min(pixels.shape[:2]) < _LEAST_SIDE:
        cells = np.zeros_like(cells)
    return (np.diff(np.diff(cells, 2, axis=0), 2, axis=1)[1:-1, 1:-1] / 4).astype(np.float32)


def summarise(cells: NDArray[np.float32], digest: bytes) -> NDArray[np.void]:
    blocks = cells.reshape(BLOCKS_A_SIDE, _BLOCK, BLOCKS_A_SIDE, _BLOCK).swapaxes(1, 2).reshape(-1, _BLOCK**2)
    places = np.abs(blocks).argmax(axis=1)
    peaks = blocks[np.arange(len(blocks)), places]

    row = np.zeros((), FINGERPRINT)
    row["digest"] = np.frombuffer(digest, np.uint64, 2)
    regions = np.pad(blocks.ravel(), (0, _WORDS * 64 - blocks.size)).reshape(_WORDS, 64)
    row["signs"], row["strong"] = _packed(regions > 0), _packed(_strong(np.abs(regions)))
    row["peaks"] = np.where(np.abs(peaks) > _FLAT, places * 2 + (peaks > 0), NO_PEAK)
    return row


def _strong(strength: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Judged within each region, so that burned-in text cannot outshine the anatomy. Clipped areas are flat."""
    weak = np.sort(strength, axis=1)[:, _WEAK_CELLS - 1, None]
    strong: NDArray[np.bool_] = strength > np.maximum(weak, _FLAT)
    return strong


def _packed(bits: NDArray[np.bool_]) -> NDArray[np.uint64]:
    return np.packbits(bits).view(np.uint64)
