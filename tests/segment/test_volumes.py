"""NIfTI masks are compared where their affines put them, or refused."""

import base64
import gzip
import re

import nibabel
import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.processing import resample_from_to
from scipy.spatial.transform import Rotation

from cxrgate.errors import InputError
from cxrgate.task.benchmark import CaseFailedError
from cxrgate.tasks.segment.alignment import align
from cxrgate.tasks.segment.masks import read_mask_file
from support import tasks
from support.commands import cxrgate, query
from support.pictures import decoded, png_bytes
from support.volumes import AFFINE, blob, block, nifti, save


def moved(*voxels, scale=1):
    return AFFINE @ from_matvec(np.eye(3) * scale, voxels)


def scored(folder, truth, predicted, cell="", **options):
    save(folder / "truth.nii.gz", truth), save(folder / "model/a.nii", predicted)
    (folder / "cases.csv").write_text(f"image,mask,spacing\na_0000.nii.gz,truth.nii.gz,{cell}\n")
    cases = tasks.imported_cases("segment", cases=folder / "cases.csv", masks=folder / "model", **options)
    (row,) = cases.result_of(cases.cases[0])["stored_overlaps"]
    return row, " ".join(cases.warnings)


def changed(image, **fields):
    image = nibabel.Nifti1Image(image.dataobj, None, image.header)
    for name, value in fields.items():
        image.header[name] = value
    return image


def with_forms(qform, sform):
    image = nifti(block(2), None)
    image.set_qform(qform, code=int(qform is not None)), image.set_sform(sform, code=int(sform is not None))
    return image


def scaled():
    image = nifti(block(2).astype(np.float32))
    image.set_data_dtype(np.int16)
    return image


SAME_PLACE = {
    "as it is": lambda: nifti(block(2)),
    "flipped": lambda: nifti(block(2)).as_reoriented([[0, -1], [1, 1], [2, -1]]),
    "permuted": lambda: nifti(block(2)).as_reoriented([[2, 1], [0, -1], [1, 1]]),
    "shifted origin": lambda: nifti(block(), moved(0, 0, 2)),
    "cropped": lambda: nifti(block(2)[1:12, 2:14, 1:9], moved(1, 2, 1)),
    "finer": lambda: nifti(np.kron(block(2), np.ones((2, 2, 2), np.uint8)), moved(-0.25, -0.25, -0.25, scale=0.5)),
    "coarser": lambda: nifti(block(2)[::2, ::2, ::2], moved(0.5, 0.5, 0.5, scale=2)),
    "metres": lambda: nifti(block(2), np.diag([0.001] * 3 + [1]) @ AFFINE, "meter"),
    "qform alone": lambda: with_forms(AFFINE, None),
    "floats": lambda: nifti(block(2).astype(">f8")),
    "scaled": scaled,
    "a fourth axis of one": lambda: nifti(block(2)[..., None]),
    "NIfTI-2": lambda: nifti(block(2), kind=nibabel.Nifti2Image),
}


@pytest.mark.parametrize("name", SAME_PLACE)
def test_the_same_place_scores_the_same(tmp_path, name):
    row, warnings = scored(tmp_path, nifti(block()), SAME_PLACE[name]())
    assert (row["dice"], row["hd95"], row["hd95_mm"], warnings) == (0.5, 2, 5, "")
    assert (row["width"], row["height"], row["depth"]) == (24, 20, 16)


@pytest.mark.parametrize(("unit", "per_mm"), [("meter", 0.001), ("micron", 1000), ("unknown", 1)])
def test_the_truths_unit(tmp_path, unit, per_mm):
    row, warnings = scored(tmp_path, nifti(block(), np.diag([per_mm] * 3 + [1]) @ AFFINE, unit), nifti(block(2)))
    assert row["hd95_mm"] == pytest.approx(5)
    assert ("names no unit" in warnings) == (unit == "unknown")


@pytest.mark.parametrize(
    ("affine", "cell", "expected", "doubt"),
    [
        (np.diag([0.001] * 3 + [1]) @ AFFINE, "", None, "voxels of under 0.01 mm"),
        (np.eye(4), "", None, "identity affine"),
        (np.diag([-1, -1, 1, 1]), "", None, "identity affine"),
        (np.eye(4), "1", 2, "names no unit"),
    ],
)
def test_metres_and_placeholders_are_not_taken_for_millimetres(tmp_path, affine, cell, expected, doubt):
    row, warnings = scored(tmp_path, *(nifti(block(shift), affine, "unknown") for shift in (0, 2)), cell)
    assert (row["dice"], row["hd95_mm"], doubt in warnings) == (0.5, expected, True)


def test_an_oblique_grid_is_resampled_as_nibabel_does(tmp_path):
    labels = np.pad(blob(1, (10, 10, 6)), 6).astype(np.uint8)
    turned = nifti(labels, from_matvec(Rotation.from_euler("xz", [9, 14], degrees=True).as_matrix(), (20, -26, 310)))
    truth = nifti(np.ones((50, 40, 24), np.uint8))
    one, other = (read_mask_file(save(tmp_path / f"{n}.nii", image)) for n, image in enumerate((truth, turned)))
    ours = align(one.labels, one.grid, other.labels, other.grid).predicted.T
    theirs = np.asarray(resample_from_to(turned, truth, order=0).dataobj)
    assert theirs.sum() > 50
    assert np.count_nonzero(ours != theirs) <= 0.05 * theirs.sum()


def test_what_is_predicted_outside_the_truths_grid_counts(tmp_path):
    predicted = np.pad(block(), [(0, 0), (0, 0), (40, 0)])
    predicted[2:10, 4:10, :4] = 1
    row, warnings = scored(tmp_path, nifti(block()), nifti(predicted, moved(0, 0, -40)))
    assert (row["dice"], row["hd95_mm"]) == (2 / 3, 42 * 2.5)
    assert "outside the true one's grid" in warnings


def test_a_single_slice_is_measured_as_a_picture(tmp_path):
    truth = block()[..., 3]
    row, _ = scored(tmp_path, nifti(truth), nifti(np.roll(truth, 3, axis=1)[..., None]), surface_tolerance=2)
    assert (row["dice"], row["hd95_mm"], row.get("depth")) == (0.5, pytest.approx(3.3), None)
    assert 0 < row["surface_dice"] < 1


def test_a_sheared_grid_has_no_millimetres(tmp_path):
    sheared = AFFINE + np.outer([0, 1, 0, 0], [0, 0, 0.7, 0])
    row, warnings = scored(tmp_path, nifti(block(), sheared), nifti(block(2), sheared))
    assert (row["dice"], row["hd95_mm"], "sheared" in warnings) == (0.5, None, True)


@pytest.mark.parametrize(
    ("predicted", "problem"),
    [
        (lambda: with_forms(None, None), "has no affine"),
        (lambda: with_forms(moved(0, 0, 3), AFFINE), "qforms than by their sforms"),
        (lambda: nifti(block(), np.eye(4)), "cover different places"),
        (lambda: changed(nifti(block()), srow_z=0), "gives its voxels no size"),
        (lambda: nifti(block(), moved(0, 0, 0, scale=500)), "too far outside"),
        (lambda: nifti(np.stack([block()] * 2, axis=3)), r"4 dimensions \(24 × 20 × 16 × 2\)"),
        (lambda: nifti(block() * np.float32(0.9)), "fractions"),
        (lambda: nifti(np.where(block(), 1, np.nan)), "NaN"),
        (lambda: nifti(block().astype(np.int16) - 1000), "not the scan"),
    ],
)
def test_what_cannot_be_placed_fails_its_case(tmp_path, predicted, problem):
    with pytest.raises(CaseFailedError, match=problem) as failure:
        scored(tmp_path, nifti(block()), predicted())
    assert failure.value.rows["stored_overlaps"][0]["truth_pixels"] == 192


def test_a_column_may_not_contradict_the_header(tmp_path):
    assert scored(tmp_path, nifti(block()), nifti(block(2)), "0.8 x 1.1 x 2.5")[0]["hd95_mm"] == 5
    with pytest.raises(CaseFailedError, match=r"spacing 0\.14 mm, and the true mask's header 0\.8 × 1\.1 × 2\.5"):
        scored(tmp_path, nifti(block()), nifti(block(2)), "0.14")


def test_damaged_and_oversized_files(tmp_path):
    whole = nifti(block()).to_bytes()
    huge = whole[:42] + np.array([2000] * 3, "<i2").tobytes() + whole[48:]
    packed = gzip.compress(whole)
    for data, problem in [
        (whole[:-5], "truncated"),
        (packed[:-20], "truncated"),
        (packed[:-8] + bytes(8), "damaged"),
        (gzip.compress(huge), "over the limit of 268,435,456 voxels"),
        (png_bytes(), "is not NIfTI"),
    ]:
        (tmp_path / "a.nii.gz").write_bytes(data)
        with pytest.raises(CaseFailedError, match=problem):
            read_mask_file(str(tmp_path / "a.nii.gz"))


def test_a_picture_is_not_compared_with_nifti(tmp_path):
    scored(tmp_path, nifti(block()), nifti(block()))
    (tmp_path / "model/a.nii").unlink()
    (tmp_path / "model/a_0000.png").write_bytes(png_bytes())
    with pytest.raises(InputError, match=r"The true mask of .*a_0000\.png is NIfTI"):
        tasks.imported_cases("segment", cases=tmp_path / "cases.csv", masks=tmp_path / "model")


def test_volumes_across_sites_are_gated_compared_audited_and_reported(tmp_path):
    lines, db = ["image,mask,site,patient"], tmp_path / "db.duckdb"
    for n in range(8):
        site, scan = "ab"[n % 2], nifti((blob(n % 7, (24, 20, 16), 1) * 900.0 - 1000).astype(np.int16))
        save(tmp_path / f"scans/{n}.nii.gz", scan.as_reoriented([[1, -1], [0, 1], [2, -1]]) if n == 7 else scan)
        save(tmp_path / f"truth/{n}.nii.gz", nifti(block()))
        save(tmp_path / f"good/{n}.nii.gz", nifti(block()))
        save(tmp_path / f"bad/{n}.nii.gz", nifti(block(2)) if n else nifti(block() * 0))
        lines.append(f"scans/{n}.nii.gz,truth/{n}.nii.gz,{site},p{n}")
    (tmp_path / "cases.csv").write_text("\n".join(lines))
    for name in ("good", "bad"):
        given = ("--name", name, "--surface-tolerance", 2, "--db", db)
        cxrgate("import", "segment", tmp_path / "cases.csv", tmp_path / name, *given, status=0)
    diagonal = np.linalg.norm([24 * 0.8, 20 * 1.1, 16 * 2.5])
    bad, good = query(db, "FROM segmentation_metrics WHERE site = 'all' ORDER BY run")
    assert bad["hd95_mm"] == pytest.approx((7 * 5 + diagonal) / 8)
    # The bound allows for empty predictions that a sample of 8 happens to lack.
    assert (good["hd95_mm"], good["surface_dice"]) == (0, 1)
    assert diagonal / 5 < good["hd95_mm_high"] < diagonal

    (tmp_path / "policy.yaml").write_text("require:\n  - {metric: hd95_mm, at_most: 1}\n")
    verdict = cxrgate("gate", tmp_path / "policy.yaml", "bad", "--db", db)
    assert verdict.status != 0
    assert f"{bad['hd95_mm']:.1f}"[:-1] in verdict.out
    assert "surface_dice" in cxrgate("compare", "good", "bad", "--db", db, "--format", "csv", status=0).out
    cxrgate("audit", "bad", "--db", db)
    assert query(db, "SELECT case_id, other FROM audit_leaks") == [
        {"case_id": "scans/7.nii.gz", "other": "scans/0.nii.gz"}
    ]

    page = tmp_path / "report.html"
    cxrgate("report", "bad", "--db", db, "--out", page, "--with-images", status=0)
    slices = re.findall(r'src="data:image/png;base64,([^"]+)" alt="A slice', page.read_text())
    assert len(slices) == 8
    assert "truth/0" not in page.read_text()
    # The missed block is at the patient's right and back, which are the picture's left and bottom.
    pixels = decoded(base64.b64decode(slices[0]))
    rows, columns = np.nonzero((pixels == (60, 160, 255)).all(axis=2))
    assert pixels.shape[:2] == (420, 367)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == pytest.approx((210, 335, 31, 152), abs=1)
