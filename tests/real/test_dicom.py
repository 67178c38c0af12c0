import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import encode_for_chat, render
from cxrgate_common.imaging.dicom.copying import StudyCopier
from support.pictures import decoded


@pytest.fixture(scope="module")
def manifest(shared):
    folder = shared / "data/dicom"
    rows = csv.DictReader((folder / "manifest.csv").read_text().splitlines())
    return {folder / row["file"]: row["reference"] and folder / row["reference"] for row in rows}


def test_the_copy_for_a_model_shows_the_same_picture(manifest):
    files = {file.name: file.read_bytes() for file, reference in manifest.items() if reference}
    same = {
        name: (render(StudyCopier().copy(data).data).pixels == render(data).pixels).all()
        for name, data in files.items()
    }
    assert (len(same), [name for name in same if not same[name]]) == (47, [])


def test_every_image_is_within_one_grey_level_of_dcmtk(manifest, capfd):
    errors = {
        file.name: np.abs(render(file.read_bytes()).pixels - decoded(reference.read_bytes()).astype(int)).max()
        for file, reference in manifest.items()
        if reference
    }
    assert len(errors) == 47
    assert {name: error for name, error in errors.items() if error > 1} == {}
    assert capfd.readouterr().err == ""


def test_files_with_no_readable_image_are_refused(manifest):
    unreadable = [file for file, reference in manifest.items() if not reference]
    assert len(unreadable) == 3
    for file in unreadable:
        with pytest.raises(ImageError, match=r"truncated|no pixel data"):
            render(file.read_bytes())


def test_no_file_survives_being_cut_short(manifest):
    for file in manifest:
        data = file.read_bytes()
        with pytest.raises(ImageError):
            render(data[: len(data) * 4 // 5])


@pytest.mark.parametrize("site", ["nih", "guangzhou", "hannover"])
def test_exported_radiographs_reach_a_model_unchanged(shared, site):
    files = sorted((shared / "data" / site / "images").iterdir())[:40]
    assert len(files) == 40
    for file in files:
        with Image.open(file) as image:
            expected = np.array(image.convert("L"))
        assert_array_equal(render(file.read_bytes()).pixels, expected)
        sent = decoded(encode_for_chat(file.read_bytes()).data)
        assert (np.atleast_3d(sent) == expected[..., None]).all()
