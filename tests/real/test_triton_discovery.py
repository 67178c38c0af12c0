"""Classifiers and segmenters of many shapes on real Triton, called with nothing but a name."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from cxrgate_common.v1 import gateway_pb2 as pb
from support.servers import serve_triton
from support.triton_models import Backends, failure, grey, mask, png, scores, settings, tensor, write_model

LABELLED = ', label_filename: "labels.txt"'
CHW = tensor("input", "pixels", "FP32", [3, 8, 6])
GREY = tensor("input", "pixels", "FP32", [1, 16, 16])


def vector(size, datatype="FP32", name="out"):
    return tensor("output", name, datatype, [size], LABELLED)


MODELS = {
    "channel_means": (CHW + vector(3), "return x.mean(axis=(2, 3))", {"labels": "First\nSecond_Label\nratio: a/b\n"}),
    "hwc_bytes": (
        tensor("input", "in", "UINT8", [8, 6, 3]) + vector(3),
        "return x.mean(axis=(0, 1)) / 255",
        {"labels": "\ufeffR\r\nG\r\nB\r\n", "batch": 0},
    ),
    "own_batch_axis": (
        tensor("input", "in", "FP16", [-1, 1, -1, -1]) + tensor("output", "out", "FP32", [-1, 2], LABELLED),
        "return [[x.shape[2] / 1e4, x.shape[3] / 1e4]]",
        {"labels": "height\nwidth\n", "batch": 0},
    ),
    "encoded": (
        tensor("input", "file", "STRING", [1]) + vector(2),
        """
        import io
        from PIL import Image
        return [[np.asarray(Image.open(io.BytesIO(row[0]))).mean() / 255, b"secret" in row[0]] for row in x]
        """,
        {"labels": "mean\nleak\n"},
    ),
    "logits": (GREY + vector(2), "m = x.mean(axis=(1, 2, 3)); return np.stack([8 * m - 4, m], 1)", {"labels": "A\nB"}),
    "gaps": (
        GREY + vector(4),
        "return [[i.mean(), -50, np.nan, 1 - i.mean()] for i in x]",
        {"labels": "A\n\n\nB\n"},
    ),
    "rare_logits": (
        GREY + vector(1),
        "return [[7.5 if abs(i.mean() - 0.2) < 0.01 else np.nan if abs(i.mean() - 0.4) < 0.01 else 0.5] for i in x]",
        {"labels": "A\n"},
    ),
    "two_outputs": (
        GREY + tensor("output", "a", "FP32", [2]) + tensor("output", "b", "FP16", [2]),
        "return [[0.1, 0.2]] * len(x), [[0.25, 0.75]] * len(x)",
        {},
    ),
    "matcher": (
        GREY + tensor("input", "texts", "STRING", [-1]) + tensor("output", "out", "FP32", [-1]),
        "return [[len(name) / 100 for name in row] for row in inputs['texts']]",
        {},
    ),
    "mask_logits": (GREY + tensor("output", "out", "FP32", [1, 16, 16]), "return 10 * (x - 0.5)", {}),
    "mask_classes": (
        GREY + tensor("output", "out", "FP32", [16, 16, 3]),
        "return -abs(x[:, 0, :, :, None] - np.array([0, 0.5, 1]))",
        {},
    ),
    "mask_channels": (
        GREY + tensor("output", "out", "FP32", [2, 16, 16]),
        "return np.concatenate([abs(x - 0.5) < 0.2, x > 0.8], axis=1)",
        {},
    ),
}
ENSEMBLE = """
platform: "ensemble"
max_batch_size: 8
input { name: "picture", data_type: TYPE_FP32, dims: [3, 8, 6] }
output { name: "result", data_type: TYPE_FP32, dims: [3] }
ensemble_scheduling { step {
  model_name: "channel_means", model_version: -1
  input_map { key: "pixels", value: "picture" }
  output_map { key: "out", value: "result" }
} }
"""
COLOUR = png(np.broadcast_to([51, 102, 204], (20, 30, 3)))
BANDS = np.repeat([[0, 0, 1, 2]], 16, axis=1).repeat(32, axis=0)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    repository = tmp_path_factory.mktemp("models")
    for name, (config, body, options) in MODELS.items():
        write_model(repository, name, config, body, **options)
    (repository / "ensemble" / "1").mkdir(parents=True)
    (repository / "ensemble" / "config.pbtxt").write_text(ENSEMBLE)
    with serve_triton(tmp_path_factory.mktemp("log") / "log", [*MODELS, "ensemble"], repository=repository) as triton:
        yield triton


@pytest.fixture
async def backend(server):
    async with Backends(server.endpoint) as backends:
        yield backends


async def test_everything_is_read_from_the_server_or_reported_as_assumed(backend, server):
    model = backend("channel_means")
    assert await settings(model) == {
        "endpoint": (server.endpoint, "config"),
        "model": ("channel_means", "config"),
        "input_type": ("FP32", "server"),
        "triton.kind": ("classifier", "assumed"),
        "triton.input": ("pixels", "server"),
        "triton.output": ("out", "server"),
        "triton.layout": ("chw", "server"),
        "triton.channels": ("3", "server"),
        "triton.batch_size": ("8", "server"),
        "triton.labels": ('["First", "Second_Label", "ratio: a/b"]', "server"),
        "triton.activation": ("none", "assumed"),
        "preprocess.size": ("[8, 6]", "server"),
        "preprocess.fit": ("stretch", "assumed"),
        "preprocess.interpolation": ("bilinear", "assumed"),
        "preprocess.input_range": ("[0, 1]", "assumed"),
        "preprocess.mean": ("[0]", "assumed"),
        "preprocess.std": ("[1]", "assumed"),
        "preprocess.channel_order": ("rgb", "assumed"),
    }
    described = await model.describe()
    assert (described.version, list(described.capabilities)) == ("1", [pb.CAPABILITY_CLASSIFY])


@pytest.mark.parametrize("name", ["channel_means", "ensemble"])
async def test_labels_match_in_any_spelling_and_a_missing_one_has_no_score(backend, name):
    found = await scores(backend(name), COLOUR, "RATIO: A/B", "Hernia", "second label", "first")
    assert found == [pytest.approx(0.8), None, pytest.approx(0.4), pytest.approx(0.2)]


async def test_configured_preprocessing_reaches_the_model(backend):
    preprocess = {"channel_order": "bgr", "input_range": [0, 2], "mean": [1, 0.5, 0], "std": [2, 1, 4]}
    model = backend("channel_means", preprocess=preprocess, triton={"activation": "none"})
    assert await scores(model, COLOUR, "First", "Second_Label", "ratio: a/b") == pytest.approx([0.3, 0.3, 0.1])
    assert (await settings(model))["preprocess.channel_order"] == ("bgr", "config")


async def test_unbatched_hwc_bytes_with_a_label_file_from_windows(backend):
    assert await scores(backend("hwc_bytes"), COLOUR, "R", "G", "B") == pytest.approx([0.2, 0.4, 0.8])


async def test_open_sizes_take_the_picture_as_it_is_even_beyond_4_mib(backend):
    model = backend("own_batch_axis")
    assert await scores(model, grey(9, (3000, 2500)), "height", "width") == pytest.approx([0.3, 0.25])
    assert (await settings(model))["preprocess.size"] == ("unchanged", "assumed")
    resized = backend("own_batch_axis", preprocess={"size": [100, 200]})
    assert await scores(resized, grey(9), "height", "width") == pytest.approx([0.01, 0.02])


async def test_a_model_that_takes_files_gets_pixels_alone(backend):
    assert await scores(backend("encoded"), grey(51) + b"secret", "mean", "leak") == pytest.approx([0.2, 0])


async def test_logits_get_one_sigmoid_even_when_an_image_s_all_lie_between_0_and_1(backend):
    model = backend("logits")
    before = await model.describe()
    assert await scores(model, grey(153), "A", "B") == pytest.approx(expit([0.8, 0.6]), abs=1e-6)
    assert await model.describe() == before
    assert (await settings(model))["triton.activation"] == ("sigmoid", "assumed")


async def test_softmax_when_configured(backend):
    found = await scores(backend("logits", triton={"activation": "softmax"}), grey(153), "A", "B")
    assert found == pytest.approx(softmax([0.8, 0.6]), abs=1e-6)


@pytest.mark.parametrize(("name", "warnings"), [("channel_means", 1), ("logits", 0)])
async def test_a_configured_sigmoid_over_probabilities_is_warned_of(backend, name, warnings):
    response = await backend(name, triton={"activation": "sigmoid"}).classify(COLOUR, [pb.Finding(label="A")])
    assert sum("triton.activation" in warning for warning in response.call.warnings) == warnings


async def test_slots_with_no_label_are_ignored_whatever_they_hold(backend):
    model = backend("gaps")
    assert list((await model.describe()).labels) == ["A", "B"]
    assert await scores(model, grey(51), "A", "B", "_") == [pytest.approx(0.2), pytest.approx(0.8), None]


async def test_an_impossible_score_fails_and_never_changes_the_activation(backend):
    model = backend("rare_logits")
    await failure(scores(model, grey(51), "A"), "MISCONFIGURED", r"7\.5.*triton\.activation")
    await failure(scores(model, grey(102), "A"), "REJECTED", r"NaN.*preprocess\.input_range")
    assert await scores(model, grey(200), "A") == [0.5]


async def test_an_output_and_labels_can_be_named(backend):
    model = backend("two_outputs", triton={"output": "b", "labels": ["A", "B"]})
    assert await scores(model, grey(1), "A", "B") == [0.25, 0.75]


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("two_outputs", {}, "set triton.output to one of: a, b"),
        ("two_outputs", {"triton": {"output": "a"}}, "no labels.*triton.labels"),
        ("two_outputs", {"triton": {"output": "b"}}, "no labels.*triton.labels"),
        ("logits", {"triton": {"input": "image"}}, "'image'; set triton.input to one of: pixels"),
        ("logits", {"triton": {"labels": ["A"]}}, "2 scores but has 1 labels"),
        ("logits", {"triton": {"labels": ["A b", "a_B"]}}, "twice"),
        ("logits", {"triton": {"batch_size": 9}}, "at most 8"),
        ("logits", {"triton": {"layout": "hwc"}}, "triton.layout"),
        ("logits", {"triton": {"kind": "vlm"}}, "vLLM"),
        ("logits", {"triton": {"kind": "segmenter"}}, "no mask"),
        ("logits", {"triton": {"kind": "zero_shot"}}, "triton.findings_input"),
        ("logits", {"preprocess": {"size": 224}}, r"\[16, 16\]"),
        ("logits", {"preprocess": {"mean": [1, 2, 3]}}, "one channel"),
        ("rare_logits", {"triton": {"activation": "softmax"}}, "always 1"),
        ("hwc_bytes", {"preprocess": {"input_range": [-1024, 1024]}}, "UINT8"),
        ("hwc_bytes", {"preprocess": {"input_range": [0, 1]}}, "UINT8"),
        ("matcher", {"triton": {"kind": "classifier"}}, "needs the input 'texts'"),
        ("mask_classes", {"triton": {"labels": ["Lung"]}}, "2 structures but names 1"),
    ],
)
async def test_settings_that_do_not_fit_are_refused_before_any_image(backend, name, config, message):
    await failure(backend(name, **config).describe(), "MISCONFIGURED", message)


async def test_a_model_with_a_text_input_is_sent_the_findings_in_plain_english(backend):
    findings = [pb.Finding(label="PTX", prompt_name="pneumothorax"), pb.Finding(label="Mass")]
    response = await backend("matcher").classify(grey(1), findings)
    assert [score.value for score in response.scores] == pytest.approx([0.12, 0.04])
    assert {score.method for score in response.scores} == {pb.SCORE_METHOD_ZERO_SHOT}


@pytest.mark.parametrize("name", ["mask_classes", "mask_channels"])
async def test_channels_become_label_values_at_the_picture_s_size(backend, name):
    model = backend(name, preprocess={"interpolation": "nearest"})
    assert np.array_equal(await mask(model, png(BANDS * 127)), BANDS)


async def test_one_channel_of_logits_is_cut_at_the_threshold_with_padding_undone(backend):
    preprocess = {"interpolation": "nearest", "fit": "pad"}
    image = png(np.array([0, 140, 255])[BANDS])
    assert np.array_equal(await mask(backend("mask_logits", preprocess=preprocess), image), BANDS > 0)
    strict = backend("mask_logits", preprocess=preprocess, triton={"mask_threshold": 0.9})
    assert np.array_equal(await mask(strict, image), BANDS == 2)


async def test_a_model_says_what_it_cannot_do(backend):
    await failure(backend("logits").segment(grey(1)), "MISCONFIGURED", "cannot segment")
    await failure(scores(backend("mask_logits"), grey(1), "A"), "MISCONFIGURED", "cannot score")
