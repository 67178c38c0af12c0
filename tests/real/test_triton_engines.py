"""Models shaped as compiled engines are, on real Triton: BF16 tensors, and a batch that the shape fixes."""

import asyncio

import numpy as np
import pytest

from support.servers import serve_triton
from support.triton_models import Backends, failure, grey, mask, png, scores, settings, tensor, write_model

BANDS = np.repeat([[0, 0, 1, 2]], 4, axis=1).repeat(16, axis=0)
# The Python backend passes BF16 only through DLPack.
BF16_MODEL = """
import torch
import triton_python_backend_utils as pb_utils

class TritonPythonModel:
    def answer(self, request):
        x = torch.from_dlpack(request.inputs()[0].to_dlpack()).float()
        outputs = {
            "mask": 0.9 * x,
            "classes": torch.softmax(-3 * abs(x - torch.tensor([0, 0.5, 1])[:, None, None]), dim=1),
            "mean": x.mean(dim=(2, 3)),
        }
        return pb_utils.InferenceResponse([
            pb_utils.Tensor.from_dlpack(name, torch.to_dlpack(outputs[name].bfloat16().contiguous()))
            for name in request.requested_output_names()
        ])

    def execute(self, requests):
        return [self.answer(request) for request in requests]
"""
BF16_TENSORS = tensor("input", "pixels", "BF16", [1, 16, 16]) + "".join(
    tensor("output", name, "BF16", dims)
    for name, dims in {"mask": [1, 16, 16], "classes": [3, 16, 16], "mean": [1]}.items()
)
EIGHT = tensor("input", "pixels", "FP32", [8, 1, 16, 16])
FIXED = {
    "eight_scores": (
        EIGHT + tensor("output", "out", "FP32", [8, 2], ', label_filename: "labels.txt"'),
        "m = x.mean(axis=(1, 2, 3)); return np.stack([m, 1 - m], 1)",
    ),
    "eight_masks": (EIGHT + tensor("output", "out", "FP32", [8, 1, 16, 16]), "return x"),
    "eight_pooled": (EIGHT + tensor("output", "out", "FP32", [2]), "return [x.mean(), 0]"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    repository = tmp_path_factory.mktemp("models")
    write_model(repository, "bf16", BF16_TENSORS, "")
    (repository / "bf16" / "1" / "model.py").write_text(BF16_MODEL)
    for name, (config, body) in FIXED.items():
        write_model(repository, name, config, body, batch=0, labels="light\ndark\n")
    log = tmp_path_factory.mktemp("log") / "log"
    with serve_triton(log, ["bf16", *FIXED], repository=repository) as triton:
        yield triton


@pytest.fixture
async def backend(server):
    async with Backends(server.endpoint) as backends:
        yield backends


async def test_bf16_probabilities_are_cut_at_the_threshold(backend):
    model = backend("bf16", triton={"kind": "segmenter", "output": "mask"})
    assert np.array_equal(await mask(model, png(np.array([0, 100, 255])[BANDS])), BANDS == 2)


async def test_a_softmax_rounded_to_bf16_still_has_a_background(backend):
    model = backend("bf16", triton={"kind": "segmenter", "output": "classes"})
    assert np.array_equal(await mask(model, png(BANDS * 127)), BANDS)


async def test_a_bf16_input_gets_the_range_of_a_float(backend):
    model = backend("bf16", triton={"labels": ["mean"]})
    assert await scores(model, grey(51), "mean") == pytest.approx([0.2], abs=2e-3)
    assert (await settings(model))["preprocess.input_range"] == ("[0, 1]", "assumed")


@pytest.mark.parametrize("count", [1, 21])
async def test_each_image_of_a_fixed_batch_gets_its_own_scores(backend, count):
    model, levels = backend("eight_scores"), np.arange(count) * 10 + 5
    found = await asyncio.gather(*(scores(model, grey(level), "dark", "light") for level in levels))
    assert np.array(found) == pytest.approx(np.stack([1 - levels / 255, levels / 255], 1), abs=1e-6)


async def test_a_fixed_batch_gives_masks(backend):
    assert np.array_equal(await mask(backend("eight_masks"), png(BANDS * 127)), BANDS == 2)


async def test_a_fixed_batch_needs_a_row_for_each_image(backend):
    await failure(backend("eight_pooled").describe(), "MISCONFIGURED", "a row for each image")
