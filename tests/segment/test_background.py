"""A background that is not zero is never scored as the structure in silence."""

import gzip

import numpy as np
import pytest

from cxrgate.errors import InputError
from cxrgate.tasks.segment.classes import FOREGROUND, parse_classes
from cxrgate.tasks.segment.masks import decode
from cxrgate.tasks.segment.scoring import score
from cxrgate_common.imaging import encode_png
from cxrgate_gateway.tensors.preprocess import Preprocess, restore_mask
from support import tasks
from support.classifying import Workspace
from support.pictures import png_bytes

LUNGS = np.zeros((64, 64), np.uint8)
LUNGS[12:50, 10:28] = LUNGS[12:50, 36:54] = 255
FROM_ONE = np.maximum(LUNGS, 1)


def scored(truth, predicted, classes=(FOREGROUND,)):
    return score(decode(png_bytes(truth), "t"), decode(encode_png(predicted), "p"), classes)


def imported(tmp_path, pairs, **options):
    work = Workspace(tmp_path)
    for name, (truth, predicted) in pairs.items():
        work.write(f"truth/{name}.png", png_bytes(truth))
        if predicted is not None:
            work.write(f"model/{name}.png", png_bytes(predicted))
    cases = work.write("cases.csv", "image,mask\n" + "".join(f"{name},truth/{name}.png\n" for name in pairs))
    tasks.import_into(work.db, "segment", cases=cases, masks=tmp_path / "model", **options)
    return work


def test_a_true_mask_with_another_background_fails_its_case(tmp_path):
    work = imported(tmp_path, {"a": (LUNGS, LUNGS), "b": (~LUNGS, ~LUNGS.T), "c": (FROM_ONE, FROM_ONE.T)})
    assert work.sql("SELECT dice FROM stored_overlaps ORDER BY case_id") == [(1,), (None,), (None,)]
    assert work.sql("SELECT count(*) FROM stored_results WHERE error LIKE '%background is not 0%'") == [(2,)]


def test_naming_the_value_scores_such_a_mask():
    result = scored(FROM_ONE, FROM_ONE, parse_classes("lung=255"))
    assert (result.rows[0]["truth_pixels"], result.warnings) == (2 * 38 * 18, [])
    (warning,) = scored(~LUNGS, LUNGS, parse_classes("lung=255")).warnings
    assert warning.startswith("the true mask marks most of the picture's edge")


@pytest.mark.parametrize("preprocess", [Preprocess(), Preprocess(size=(56, 56), shorter_side=64)], ids=["all", "crop"])
@pytest.mark.parametrize("labels", [~LUNGS, FROM_ONE, LUNGS // 255 + 1], ids=["inverted", "1 and 255", "1 and 2"])
def test_a_models_mask_with_another_background_draws_a_warning(labels, preprocess):
    (warning,) = scored(LUNGS, restore_mask(labels, LUNGS.shape, preprocess)).warnings
    assert warning.startswith("the predicted mask marks most of the picture's edge")


def test_a_structure_that_reaches_the_edge_draws_none():
    body = np.zeros((64, 64), np.uint8)
    body[40:], body[8:, 6:58] = 1, 1
    assert scored(body, body).warnings == []


def test_a_predicted_nifti_file_is_named(tmp_path):
    Workspace(tmp_path).write("model/b.nii.gz", gzip.compress(bytes(344) + b"n+1\0"))
    with pytest.raises(InputError, match=r"b\.nii\.gz is NIfTI.*Convert"):
        imported(tmp_path, {"a": (LUNGS, LUNGS), "b": (LUNGS, None)})
