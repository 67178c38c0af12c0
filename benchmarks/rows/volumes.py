"""`import segment` on one pair of 512 × 512 × 400 NIfTI masks."""

from collections.abc import Iterator

import nibabel
import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from benchmarks.figures import Figure, require
from benchmarks.processes import CXRGATE, run
from benchmarks.workbench import Workbench, query

SHAPE, SPACING = (512, 512, 400), (0.7, 0.7, 1.0)
SHIFT_MM = 6


def measure(bench: Workbench) -> Iterator[Figure]:
    straight, oblique = _affine(0), _affine(7)
    truth = _save(bench, _lungs(straight, 0), straight)
    table = bench.new_path("cases.csv")
    table.write_text(f"image,mask\nscan.nii.gz,{truth}/scan.nii.gz\n")
    for work, affine, kind in (
        ("on the same grid", straight, np.uint8),
        ("on an oblique grid, as floats", oblique, np.float32),
    ):
        db, predicted = bench.new_path("results.duckdb"), _save(bench, _lungs(affine, SHIFT_MM).astype(kind), affine)
        cost = run(*CXRGATE, "import", "segment", table, predicted, "--surface-tolerance", 2, "--db", db)
        ((hd95,),) = query(db, "SELECT hd95_mm FROM segmentation_images")
        require(SHIFT_MM / 2 < hd95 <= SHIFT_MM, f"HD95 is {hd95} mm for a prediction {work}.")
        yield Figure(f"512 × 512 × 400, a prediction {work}", f"peak {cost.peak_mb:.0f} MB", "", cost.cpu_seconds, " s")


def _affine(degrees: float) -> NDArray[np.float64]:
    matrix = Rotation.from_euler("xz", [degrees, degrees], degrees=True).as_matrix() * SPACING
    return from_matvec(matrix, -matrix @ np.array(SHAPE) / 2)


def _lungs(affine: NDArray[np.float64], shift_mm: float) -> NDArray[np.uint8]:
    """Two ellipsoids of three litres each, moved towards the head."""
    labels = np.zeros(SHAPE, np.uint8, order="F")
    i, j = np.ogrid[: SHAPE[0], : SHAPE[1]]
    for k in range(SHAPE[2]):
        x, y, z = (row[0] * i + (row[1] * j + row[2] * k + row[3]) for row in affine[:3])
        labels[..., k] = ((np.abs(x) - 80) / 60) ** 2 + (y / 85) ** 2 + ((z - shift_mm) / 140) ** 2 < 1
    return labels


def _save(bench: Workbench, labels: NDArray[np.generic], affine: NDArray[np.float64]) -> str:
    image, folder = nibabel.Nifti1Image(labels, affine), bench.new_path("masks")
    image.header.set_xyzt_units("mm")
    folder.mkdir()
    nibabel.save(image, folder / "scan.nii.gz")
    return str(folder)
