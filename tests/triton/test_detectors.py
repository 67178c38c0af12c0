"""Boxes and heat maps from tensors. The models are functions here, and run on real Triton in tests/real."""

import numpy as np
import pytest
from scipy import ndimage

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.backend import TritonBackend
from cxrgate_gateway.tensors.heat_map import peaks
from cxrgate_gateway.tensors.server import ModelMetadata, Result, Tensor
from support.detecting import BLOCK, CONVENTIONS, bright_box, detect, marks, written
from support.gateway import describe, gateway_for

SHAPE = (240, 300)
FITS = [{"fit": "stretch"}, {"fit": "pad"}, {"fit": "crop"}, {"shorter_side": 300}]
# In the tensor's pixels, and in the picture's once it is stretched back.
A, NEAR_A, B = [30, 60, 90, 120], [33, 60, 93, 120], [150, 20, 300, 240]
AT_A, AT_B = (20, 30, 60, 60), (100, 10, 200, 120)


@pytest.fixture
def serve(monkeypatch):
    def serve(outputs, preprocess=None, **triton):
        """`outputs` gives a dict of arrays for a picture, whose white is 1."""

        def run(pixels):
            return {name: np.asarray(values, np.float32) for name, values in outputs(pixels).items()}

        async def metadata(self):
            tensors = [Tensor(name, "FP32", np.float32, each.shape) for name, each in run(np.ones(SHAPE)).items()]
            return ModelMetadata("1", [Tensor("image", "FP32", np.float32, (1, *SHAPE))], tensors, max_batch_size=4)

        async def infer(self, inputs, *names):
            rows = [run(image[0]) for image in inputs["image"].reshape(-1, 1, *SHAPE)]
            return Result({name: np.stack([row[name] for row in rows]) for name in names}, "1")

        monkeypatch.setattr(TritonBackend, "metadata", metadata)
        monkeypatch.setattr(TritonBackend, "infer", infer)
        options = {"labels": ["Mass", "Nodule"], **triton}
        return gateway_for("triton://127.0.0.1:1", triton=options, preprocess=preprocess or {})

    return serve


@pytest.mark.parametrize(("convention", "fit"), list(zip(CONVENTIONS, FITS, strict=True)))
async def test_a_box_comes_back_with_any_crop_padding_or_resizing_undone(serve, convention, fit):
    def model(pixels):
        box = bright_box(pixels, 0.58) if pixels.max() > 0.58 else np.zeros(4)
        return {"boxes": [written(box, SHAPE, *convention)], "scores": [0.75], "labels": [1]}

    async with serve(model, fit, box_format=convention[0], box_scale=convention[1]) as gateway:
        response = await detect(gateway, "nodule", "Mass", "Edema")
    assert (response.width, response.height, marks(response)) == (200, 120, [[(*BLOCK, 0.75)], [], []])
    assert [each.outcome for each in response.detections] == [pb.OUTCOME_ANSWERED] * 2 + [pb.OUTCOME_UNSPECIFIED]


def raw(rows):
    """As YOLO writes them, among many that score 0."""
    filler = [[5, 5, 2, 2] + [0] * (len(rows[0]) - 4)] * 10
    return np.array([[*written(np.array(row[:4]), SHAPE, "cxcywh", "pixels"), *row[4:]] for row in rows] + filler)


@pytest.mark.parametrize(
    ("outputs", "triton"),
    [
        ({"boxes": [A, B, [0] * 4, [-1] * 4], "scores": [0.9, 0.2, 0, -1], "labels": [0, 1, 0, -1]}, {}),
        ({"boxes": [A, B], "scores": [0.9, 0.2], "labels": [1, 2]}, {"labels": ["__background__", "Mass", "Nodule"]}),
        ({"num_dets": [2], "det_boxes": [A, B, B], "det_scores": [0.9, 0.2, 1], "det_classes": [0, 1, 0]}, {}),
        ({"dets": [[*A, 0.9], [*B, 0.2]], "labels": [0, 1]}, {}),
        ({"out": [[*A, 0.9, 0], [*B, 0.2, 1], [*B, 0.1, 0]]}, {"kind": "detector", "min_score": 0.15}),
        ({"out": raw([[*A, 0.9, 0], [*NEAR_A, 0.8, 0], [*B, 0, 0.2]]).T}, {"kind": "detector"}),
        ({"out": raw([[*A, 1, 0.9, 0], [*NEAR_A, 1, 0.8, 0], [*B, 0.5, 0, 0.4]])}, {"kind": "detector"}),
        (
            {"pred_boxes": [A, B], "logits": np.log([[0.9, 0.01, 0.09], [0.01, 0.2, 0.79]]) + 3},
            {"labels": ["Mass", "Nodule", ""], "activation": "softmax", "max_marks": 1},
        ),
    ],
    ids=["padded", "torchvision", "tensorrt", "mmdeploy", "six_columns", "yolov8", "yolov5", "detr"],
)
async def test_the_usual_layouts_of_boxes_give_the_same_marks(serve, outputs, triton):
    async with serve(lambda pixels: outputs, **triton) as gateway:
        assert marks(await detect(gateway, "Mass", "Nodule")) == [[(*AT_A, 0.9)], [(*AT_B, 0.2)]]


async def test_a_mark_in_the_padding_is_kept_at_the_edge(serve):
    async with serve(lambda pixels: {"boxes": [[30, 0, 90, 20, 0.9, 0]]}, {"fit": "pad"}) as gateway:
        assert marks(await detect(gateway, "Mass")) == [[(20, 0, 60, 0, 0.9)]]


@pytest.mark.parametrize(
    ("row", "triton", "message"),
    [
        ([0.1, 0.2, 0.3, 0.4, 0.9, 0], {}, "fractions where the picture measures 300 by 240; check triton.box_format"),
        ([*A, 0.9, 0], {"box_scale": 1}, "far outside"),
        ([90, 60, 30, 30, 0.9, 0], {}, "ends before it starts"),
        ([*A, 0.9, 2], {}, 'put "" first'),
        ([*A, 90, 0], {}, "no probability"),
        ([*A, np.nan, 0], {}, "NaN"),
        ([*A, 0.9], {}, "does not fit boxes with scores for 2 labels"),
        ([*A, 0.9, 0], {"labels": None}, "list them in triton.labels"),
    ],
)
async def test_boxes_that_cannot_be_meant_as_set_give_no_marks(serve, row, triton, message):
    async with serve(lambda pixels: {"boxes": [row]}, **triton) as gateway:
        assert message in (await detect(gateway, "Mass")).failure.message


async def test_a_classifier_that_also_gives_boxes_stays_a_classifier(serve):
    async with serve(lambda pixels: {"scores": [0.1, 0.2], "boxes": [A, B, B]}) as gateway:
        assert (await describe(gateway)).capabilities == [pb.CAPABILITY_CLASSIFY]


@pytest.mark.parametrize(("fit", "axis"), list(zip(FITS, [0, 2, 0, 2], strict=True)))
async def test_a_heat_map_s_peak_comes_back_as_a_point_in_the_original(serve, fit, axis):
    def model(pixels):
        heat = ndimage.gaussian_filter(1.0 * (pixels > 0.58), 25)[1::3, 1::3]
        return {"maps": np.stack([0 * heat, 0.75 * heat / max(heat.max(), 1e-9)], axis)}

    async with serve(model, fit, kind="heat_map", min_score=0.01) as gateway:
        assert marks(await detect(gateway, "Nodule", "Mass"), pixels=1.2) == [[(130, 35, 0.75)], []]


@pytest.mark.parametrize("seed", range(20))
def test_the_peaks_are_the_regions_that_nothing_higher_touches(seed):
    heat = np.random.default_rng(seed).integers(0, 4, (5, 6)).repeat(2, 0).repeat(2, 1)[1:] / 4
    around, expected = np.ones((3, 3)), []
    for level in (0.75, 0.5, 0.25):
        regions, count = ndimage.label(heat == level, around)
        tops = (regions == number + 1 for number in range(count))
        expected += [top for top in tops if heat[ndimage.binary_dilation(top, around)].max() == level]
    cells, heights = peaks(heat, 0, 100)
    assert heights.tolist() == [heat[top][0] for top in expected]
    assert all(top[cells[:, 1], cells[:, 0]].sum() == 1 for top in expected)
