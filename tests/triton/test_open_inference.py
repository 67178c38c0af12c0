"""The protocol's HTTP messages, and metadata with no Triton config. tests/real runs these on real servers."""

import base64
import json
from types import SimpleNamespace

import numpy as np
import pytest

from cxrgate_gateway.backends.triton.config import TritonOptions
from cxrgate_gateway.backends.triton.http_tensors import JSON_LENGTH, read_response, write_request
from cxrgate_gateway.backends.triton.metadata import read_plain_metadata
from support.gateway import config_for
from support.pictures import png_bytes


def response(**tensor):
    return json.dumps({"outputs": [{"name": "y", "datatype": "FP32", "shape": [1, 2], **tensor}]}).encode()


def test_json_carries_half_precision_text_and_a_png():
    inputs = {
        "half": np.array([[0.5, 2]], np.float16),
        "names": np.array(["ödem".encode()], object),
        "file": np.array([png_bytes()], object),
    }
    half, names, file = json.loads(write_request(inputs, ["y"], 0, binary=False)[0])["inputs"]
    assert half == {"name": "half", "shape": [1, 2], "datatype": "FP16", "data": [0.5, 2]}
    assert (names["datatype"], names["data"]) == ("BYTES", ["ödem"])
    assert (base64.b64decode(file["data"][0]), file["parameters"]) == (png_bytes(), {"content_type": "base64"})


def test_binary_data_is_found_after_an_output_that_was_not_asked_for():
    tensors = [
        {"name": name, "datatype": "INT16", "shape": [2], "parameters": {"binary_data_size": 4}} for name in "xy"
    ]
    head = json.dumps({"outputs": tensors, "model_version": "3"}).encode()
    result = read_response(head + np.arange(4, dtype="<i2").tobytes(), {JSON_LENGTH: str(len(head))}, ["y"])
    assert (result["y"].tolist(), result.version) == ([2, 3], "3")


def test_nested_data_is_read_and_null_is_nan():
    np.testing.assert_array_equal(read_response(response(data=[[0.25, None]]), {}, ["y"])["y"], [[0.25, np.nan]])


@pytest.mark.parametrize(
    "body",
    [
        b"<html>",
        b"[]",
        response(),
        response(data=[1]),
        response(data=["a", "b"]),
        response(data=[1, 2], datatype="FLOAT"),
        response(data=[0.7, 1], datatype="INT32"),
        response(data=[300, 1], datatype="UINT8"),
    ],
)
def test_a_malformed_response_gives_no_numbers(body):
    with pytest.raises(ValueError):  # noqa: PT011
        read_response(body, {}, ["y"])


@pytest.mark.parametrize(
    ("datatype", "shape", "dims"),
    [
        ("FP32", [-1, 3, 224, 224], (3, 224, 224)),
        ("FP32", [-1, 224, 224], (224, 224)),
        ("BYTES", [-1, 1], (1,)),
        ("FP32", [1, 3, 224, 224], (1, 3, 224, 224)),
        ("FP32", [-1, -1, 3], (-1, -1, 3)),
        ("BYTES", [-1], (-1,)),
    ],
)
def test_an_open_first_size_is_the_batch_only_if_a_picture_fits_in_the_rest(datatype, shape, dims):
    metadata = SimpleNamespace(
        inputs=[SimpleNamespace(name="x", datatype=datatype, shape=shape)],
        outputs=[SimpleNamespace(name="y", datatype="FP32", shape=[-1, 2])],
    )
    read = read_plain_metadata(metadata, TritonOptions(batch_size=4))
    assert (read.inputs[0].dims, read.max_batch_size) == (dims, 4 if len(dims) < len(shape) else 0)


@pytest.mark.parametrize("path", ["", "/", "/v2", "/v2/models/m/infer"])
def test_the_protocol_s_own_path_may_be_left_on_the_address(path):
    assert config_for(f"triton+https://host/team{path}").models["m"].endpoint == "triton+https://host/team"
