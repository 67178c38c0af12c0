"""Reads NIfTI files a few slices at a time, so that a volume of floats never has to fit in memory.

Arrays are indexed (k, j, i), the order in which the file holds them, and affines take indices in that order.
"""

import contextlib
import gzip
import itertools
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from cxrgate_common.errors import ImageError

Floats = NDArray[np.float64]

MAX_VOXELS = 512 * 512 * 1024
MAX_VOLUME_BYTES = 2**30

_SUFFIX = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_MM_PER_UNIT = {1: 1000.0, 2: 1.0, 3: 0.001}
_LONGEST_HEADER = 2**24
_VOXELS_A_SLAB = 2**21
_HIGHEST_LABEL = 2**16 - 1


def is_nifti(name: str) -> bool:
    return bool(_SUFFIX.search(name))


def without_nifti_suffix(name: str) -> str:
    return _SUFFIX.sub("", name)


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    affine: Floats
    """From a voxel's indices to millimetres towards the patient's right, front and head: the sform, else the qform."""
    other_affine: Floats
    """The qform, else the sform, as some programs prefer."""
    states_unit: bool

    @property
    def spacing(self) -> Floats:
        lengths: Floats = np.linalg.norm(self.affine[:3, :3], axis=0)
        return lengths

    @property
    def axial_axis(self) -> int:
        """The axis that runs most nearly from foot to head; in a single slice, the one across it."""
        return self.shape.index(1) if 1 in self.shape else int(np.abs(self.affine[2, :3] / self.spacing).argmax())


def corners(low: Any, high: Any) -> Floats:
    """Those of a box, as columns that an affine can multiply."""
    return np.array([(*corner, 1) for corner in itertools.product(*zip(low, high, strict=True))], np.float64).T


class Nifti:
    """An open .nii or .nii.gz file, whose voxels can be read once."""

    def __init__(self, file: IO[bytes]) -> None:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        self._stream = gzip.GzipFile(fileobj=file) if packed else file
        with _reading():
            header = _header(self._stream.read(540))
            self._dtype = header.get_data_dtype()
            shape = _shape(header, self._dtype)
            unit = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7)
            affines = _affines(header, unit or 1.0)
            self.grid = Grid(shape, affines[0], affines[-1], states_unit=unit is not None)
            slope, intercept = header.get_slope_inter()
            self._slope, self._intercept = slope or 1.0, intercept or 0.0
            if (offset := header.get_data_offset()) > _LONGEST_HEADER:
                raise ImageError(f"the NIfTI header is over the limit of {_LONGEST_HEADER >> 20} MiB; export it again.")
            self._stream.seek(max(offset, header.single_vox_offset))

    def slabs(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """Each few slices' first index, and their values with the header's scaling applied."""
        depth, *plane = self.grid.shape
        step = max(1, _VOXELS_A_SLAB // math.prod(plane))
        with _reading():
            for start in range(0, depth, step):
                size = min(step, depth - start) * math.prod(plane) * self._dtype.itemsize
                if len(data := self._stream.read(size)) < size:
                    raise EOFError
                values = np.frombuffer(data, self._dtype).reshape(-1, *plane)
                scaled = (self._slope, self._intercept) != (1, 0)
                yield start, values * np.float64(self._slope) + self._intercept if scaled else values
            self._stream.read(1)  # gzip checks its CRC on reaching the end

    def labels(self) -> NDArray[np.integer[Any]]:
        labels: NDArray[np.integer[Any]] = np.empty(self.grid.shape, np.uint8)
        # Labels that were scaled into integers come back up to half a step off.
        slack = float(np.clip(abs(self._slope) / 2, 0.001, 0.02)) if abs(self._slope) < 1 else 0.001
        for start, values in self.slabs():
            whole = np.rint(values) if values.dtype.kind == "f" else values
            if not np.isfinite(highest := whole.max()) or whole.min() < 0 or highest > _HIGHEST_LABEL:
                raise ImageError(
                    f"the mask holds NaN, or values outside 0 to {_HIGHEST_LABEL:,}; "
                    "check that it is a mask and not the scan, and make its background 0."
                )
            if whole is not values and np.abs(values - whole).max() > slack:
                raise ImageError("the mask holds fractions, not labels; threshold it first.")
            if highest > 255 and labels.dtype == np.uint8:
                labels = labels.astype(np.uint16)
            labels[start : start + len(whole)] = whole
        return labels

    def values_at(self, places: Floats) -> Floats:
        """The value of the voxel at each place, given as columns of (x, y, z, 1). NaN outside the grid."""
        indices = np.floor(np.linalg.solve(self.grid.affine, places)[:3] + 0.5).astype(np.intp)
        inside = ((indices >= 0) & (indices < np.array(self.grid.shape)[:, None])).all(axis=0)
        found = np.full(places.shape[1], np.nan)
        for start, values in self.slabs():
            here = inside & (indices[0] >= start) & (indices[0] < start + len(values))
            found[here] = values[indices[0, here] - start, indices[1, here], indices[2, here]]
        return found


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    from nibabel.spatialimages import HeaderDataError

    try:
        yield
    except ImageError:
        raise
    except EOFError:
        raise ImageError("the NIfTI file is truncated; copy or export it again.") from None
    except (gzip.BadGzipFile, zlib.error, HeaderDataError, KeyError, ValueError, OverflowError):
        raise ImageError("the NIfTI file is damaged; copy or export it again.") from None


def _header(start: bytes) -> Any:
    """Unchecked, since nibabel's repairs would turn a spacing of 0 into 1 mm."""
    import nibabel

    if len(start) >= 348 and start[344:348] == b"n+1\0":
        return nibabel.Nifti1Header(start[:348], check=False)  # type: ignore[no-untyped-call]
    if len(start) >= 540 and start[4:8] == b"n+2\0":
        return nibabel.Nifti2Header(start, check=False)  # type: ignore[no-untyped-call]
    raise ImageError("the file is not NIfTI with its header and voxels together, as its name says; export it again.")


def _shape(header: Any, dtype: np.dtype[Any]) -> tuple[int, ...]:
    sizes = [int(size) for size in header.get_data_shape()]
    described = " × ".join(map(str, sizes))
    if not sizes or min(sizes) < 1:
        raise ImageError("the NIfTI file has no voxels; export it again.")
    if math.prod(sizes[3:]) > 1:
        raise ImageError(
            f"the NIfTI file has {len(sizes)} dimensions ({described}); "
            "save one volume a file, with a whole number for each class."
        )
    if dtype.kind not in "iuf":
        raise ImageError("the NIfTI file holds colours or complex numbers; save it with one number a voxel.")
    if math.prod(sizes) > MAX_VOXELS or math.prod(sizes) * dtype.itemsize > MAX_VOLUME_BYTES:
        raise ImageError(
            f"the volume ({described}, {dtype.name}) is over the limit of {MAX_VOXELS:,} voxels or "
            f"{MAX_VOLUME_BYTES >> 30} GiB decompressed; crop it, or save it with fewer bits."
        )
    return tuple([*sizes, 1, 1][2::-1])


def _affines(header: Any, mm_per_unit: float) -> list[Floats]:
    """The sform and the qform, as far as they are set."""
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # the standard reads a qfac of 0 as 1
    unused = slice(int(header["dim"][0]) + 1, 4)
    header["pixdim"][unused] = np.where(header["pixdim"][unused] > 0, header["pixdim"][unused], 1)
    forms = [form for form, _ in (header.get_sform(coded=True), header.get_qform(coded=True)) if form is not None]
    if not forms:
        raise ImageError(
            "the NIfTI file has no affine (its qform_code and sform_code are 0), so where its voxels lie is unknown; "
            "save it with its scan's affine."
        )
    if not all(np.isfinite(form).all() and np.linalg.matrix_rank(form[:3, :3]) == 3 for form in forms):
        raise ImageError("the NIfTI file's affine gives its voxels no size; save it with its scan's affine.")
    return [np.diag([*[mm_per_unit] * 3, 1]) @ form[:, [2, 1, 0, 3]] for form in forms]
