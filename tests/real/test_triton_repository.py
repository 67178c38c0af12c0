"""The image models of triton_models/ on real Triton."""

import csv
import hashlib
import json
import subprocess

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from support.servers import SERVERS_PYTHON, serve_triton
from support.triton_models import Backends, failure, grey, mask, png, scores, settings, write_onnx

CLASSIFIER = """
classifier (float[N, 3, 32, 32] pixel_values) => (float[N, 3] logits) {
    half = Constant <value = float {0.5}> ()
    means = ReduceMean <axes = [2, 3], keepdims = 0> (pixel_values)
    logits = Sub (means, half)
}"""
SEGMENTER = """
segmenter (float[1, 1, H, W] x) => (float[1, 1, H, W] y) {
    half = Constant <value = float {0.5}> ()
    y = Sub (x, half)
}"""
SIGLIP_DIRECTLY = """
import json, sys, torch, transformers
from PIL import Image
name = "google/siglip-base-patch16-224"
model, processor = transformers.AutoModel.from_pretrained(name), transformers.AutoProcessor.from_pretrained(name)
texts = [f"a chest x-ray showing {no}{finding}" for finding in sys.argv[2:] for no in ("", "no ")]
inputs = processor(text=texts, images=Image.open(sys.argv[1]).convert("RGB"), padding="max_length", return_tensors="pt")
print(json.dumps(model(**inputs).logits_per_image.reshape(-1, 2).softmax(1)[:, 0].tolist()))
"""


@pytest.fixture
async def backend(triton):
    async with Backends(triton.endpoint) as backends:
        yield backends


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["baseline", "lung_baseline"])
async def test_the_baselines_leave_nothing_to_assume(backend, name):
    assert {source for _, source in (await settings(backend(name))).values()} == {"config", "server"}


async def test_the_baseline_finds_cardiomegaly_better_than_chance(backend, shared):
    model, table = backend("baseline"), rows(shared / "data/nih/labels.csv")
    found = [
        await scores(model, (shared / "data/nih/images" / row["Image Index"]).read_bytes(), "Cardiomegaly")
        for row in table
    ]
    assert roc_auc_score(["Cardiomegaly" in row["Finding Labels"] for row in table], np.ravel(found)) > 0.6


async def test_the_lung_baseline_finds_each_lung_on_its_own_side(backend, shared):
    model, folder = backend("lung_baseline"), shared / "data/hannover"
    dice = []
    for row in rows(folder / "lungs.csv"):
        found = await mask(model, (folder / row["image"]).read_bytes())
        truth = np.asarray(Image.open(folder / row["mask"]))
        dice.append(
            [2 * np.sum((found == n) & (truth == n)) / (np.sum(found == n) + np.sum(truth == n)) for n in (1, 2)]
        )
    assert list((await model.describe()).labels) == ["Right lung", "Left lung"]
    assert np.mean(dice, axis=0).min() > 0.7


@pytest.mark.parametrize("name", ["onnx_classifier", "onnx_segmenter", "onnx_detector"])
async def test_a_missing_onnx_file_fails_only_its_own_model_and_says_where_to_put_it(backend, triton, name):
    triton.load(name)
    await failure(
        backend(name).describe(), "MISCONFIGURED", f"no ONNX file at .*1/model.onnx.*CXRGATE_{name.upper()}_FILE"
    )
    assert (await backend("baseline").describe()).labels


async def test_a_user_s_onnx_files_are_served_as_they_are(triton, tmp_path):
    classifier, segmenter = tmp_path / "classifier/net.onnx", tmp_path / "segmenter/net.onnx"
    write_onnx(classifier, CLASSIFIER)
    write_onnx(segmenter, SEGMENTER)
    (classifier.parent / "labels.txt").write_text("Red\n\nBlue\n")
    environment = {"CXRGATE_ONNX_CLASSIFIER_FILE": str(classifier), "CXRGATE_ONNX_SEGMENTER_FILE": str(segmenter)}
    with serve_triton(tmp_path / "log", ["onnx_classifier", "onnx_segmenter"], environment=environment) as server:
        async with Backends(server.endpoint) as backend:
            model = backend("onnx_classifier")
            colour = png(np.broadcast_to([51, 102, 204], (20, 30, 3)))
            assert await scores(model, colour, "Red", "Blue") == pytest.approx(expit([-0.3, 0.3]), abs=1e-5)
            described = await settings(model)
            assert described["checkpoint"][0].endswith(hashlib.sha256(classifier.read_bytes()).hexdigest())
            assert (described["preprocess.size"][0], described["triton.batch_size"][0]) == ("[32, 32]", "16")
            pixels = np.random.default_rng(0).integers(0, 256, (37, 53))
            assert np.array_equal(await mask(backend("onnx_segmenter"), png(pixels)), pixels > 127)


async def test_zero_shot_scores_equal_those_of_transformers_itself(backend, triton, shared):
    triton.load("zero_shot")
    model = backend("zero_shot")
    image, findings = shared / "data/nih/images/00000003_003.png", ["pleural effusion", "scoliosis", "a hernia"]
    direct = subprocess.run([SERVERS_PYTHON, "-c", SIGLIP_DIRECTLY, image, *findings], capture_output=True, check=True)
    found = await scores(model, image.read_bytes(), *findings)
    assert found == pytest.approx(json.loads(direct.stdout), abs=2e-3)
    assert await scores(model, image.read_bytes(), "scoliosis") == pytest.approx(found[1:2], abs=1e-5)
    assert await scores(model, grey(0), *findings) != pytest.approx(found, abs=2e-3)
    described = await settings(model)
    assert described["checkpoint"] == ("google/siglip-base-patch16-224", "server")
    assert {source for _, source in described.values()} == {"config", "server"}
