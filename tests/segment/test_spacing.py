"""Where a picture's spacing comes from, and what becomes of a case without one."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest

from cxrgate.errors import InputError
from cxrgate_common.v1 import gateway_pb2 as pb
from support import tasks
from support.classifying import Workspace
from support.commands import cxrgate
from support.pictures import dicom_bytes, png_bytes


def dot(row, column):
    mask = np.zeros((30, 40), np.uint8)
    mask[row, column] = 1
    return png_bytes(mask)


def write(folder, rows, columns="spacing"):
    """Each prediction is 3 rows below its truth."""
    work = Workspace(folder)
    work.write("truth.png", dot(5, 5))
    for n in range(len(rows)):
        work.write(f"model/{n}.png", dot(8, 5))
    work.write(
        "cases.csv", f"image,mask,{columns}\n" + "".join(f"{n}.dcm,truth.png,{row}\n" for n, row in enumerate(rows))
    )
    return work, {"cases": folder / "cases.csv", "masks": folder / "model"}


@pytest.mark.parametrize(
    ("cell", "size", "tags", "expected", "doubt"),
    [
        ("", (30, 40), {"PixelSpacing": [0.2, 0.5]}, 0.6, ""),
        ("", (30, 40), {"ImagerPixelSpacing": [0.3, 0.5]}, 0.9, ""),
        ("", (30, 40), {"PixelSpacing": [0.2, 0.5], "ImagerPixelSpacing": [0.3, 0.5]}, 0.6, ""),
        ("", (30, 40), {"PixelSpacing": [0, 0]}, None, ""),
        ("", (120, 160), {"PixelSpacing": [0.2, 0.5]}, 2.4, ""),
        ("", (60, 160), {"PixelSpacing": [0.2, 0.5]}, 1.2, "stretched"),
        ("", (40, 30), {"PixelSpacing": [0.2, 0.5]}, None, "swapped"),
        ("0.1", (30, 40), {"PixelSpacing": [0.2, 0.5]}, 0.3, ""),
        ("0.1", (60, 80), {}, 0.3, "taken to be the mask's"),
        *((cell, (30, 40), {}, 0.3, "") for cell in [r"0.1\0.7", '"[0.1, 0.7]"', '"0,1"', "0.1 mm", "0.1x0.7"]),
    ],
)
def test_sources(tmp_path, cell, size, tags, expected, doubt):
    work, files = write(tmp_path, [cell])
    work.write("0.dcm", dicom_bytes(np.zeros(size, np.uint16), **tags))
    cases = tasks.imported_cases("segment", **files)
    (row,) = cases.result_of(cases.cases[0])["stored_overlaps"]
    assert (row["hd95"], row["hd95_mm"]) == (3, pytest.approx(expected))
    assert len(cases.warnings) == bool(doubt)
    assert doubt in "".join(cases.warnings)


@pytest.mark.parametrize("columns", ["column_spacing,row_spacing", "spacing_x,spacing_y"])
def test_a_column_for_each_axis(tmp_path, columns):
    cases = tasks.imported_cases("segment", **write(tmp_path, ["0.7,0.1"], columns)[1])
    assert cases.result_of(cases.cases[0])["stored_overlaps"][0]["hd95_mm"] == pytest.approx(0.3)


def test_a_run_reads_the_header_too(tmp_path):
    async def read(_):
        return dot(5, 5)

    async def segment(_):
        return pb.SegmentResponse(mask_png=dot(5, 8))

    work, files = write(tmp_path, [""])
    work.write("0.dcm", dicom_bytes(np.zeros((30, 40), np.uint16), PixelSpacing=[0.2, 0.5]))
    run = tasks.benchmark("segment", cases=files["cases"], surface_tolerance=1)
    rows = asyncio.run(run.play(run.cases[0], SimpleNamespace(read=read, segment=segment, warnings=[])))
    assert (rows["stored_overlaps"][0]["hd95_mm"], rows["stored_overlaps"][0]["surface_dice"]) == (1.5, 0)


@pytest.mark.parametrize("cell", ["fine", "-1", "0", "140", "0.00014"])
def test_a_cell_that_is_no_spacing_is_named(tmp_path, caplog, cell):
    _, files = write(tmp_path, ["0.1", cell])
    with pytest.raises(InputError, match=r"row 3, column 'spacing': .* is no spacing"):
        tasks.imported_cases("segment", **files, surface_tolerance=2)
    tasks.imported_cases("segment", **files)
    assert "is no spacing" in caplog.text


def test_a_case_with_no_spacing_never_leaves_a_gated_mean_in_silence(tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("require:\n  - {metric: hd95_mm, at_most: 4}\n")
    outcomes = {}
    for name, rows in {"all": ["0.1"] * 40, "most": ["0.1"] * 39 + [""], "none": [""] * 40}.items():
        work, files = write(tmp_path, rows)
        ran = cxrgate("import", "segment", *files.values(), "--name", name, "--db", work.db, status=0)
        assert ("with no spacing" in ran.out) == (name == "most")
        outcomes[name] = cxrgate("gate", policy, name, "--db", work.db)
    assert outcomes["all"].status == 0
    assert "40 images are under 100 mm" in outcomes["all"].out
    assert outcomes["most"].status != 0
    assert "97.5" in outcomes["most"].out
    assert outcomes["none"].status != 0
