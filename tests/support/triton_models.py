"""Throwaway Triton models with known answers, and short ways to call a backend."""

import io
import subprocess
import textwrap

import numpy as np
import pytest
from PIL import Image

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.backend import TritonBackend
from cxrgate_gateway.backends.triton.config import TritonConfig
from cxrgate_gateway.errors import BackendError
from support.servers import SERVERS_PYTHON

MODEL = """
import json, time
import numpy as np
import triton_python_backend_utils as pb_utils

def run(x, inputs, version):
{body}

class TritonPythonModel:
    def initialize(self, args):
        self.version = int(args["model_version"])
        self.outputs = json.loads(args["model_config"])["output"]

    def answer(self, request):
        inputs = {{tensor.name(): tensor.as_numpy() for tensor in request.inputs()}}
        values = run(next(iter(inputs.values())), inputs, self.version)
        values = values if isinstance(values, tuple) else (values,)
        return pb_utils.InferenceResponse([
            pb_utils.Tensor(output["name"], np.array(value, dtype, order="C"))
            for output, value in zip(self.outputs, values)
            for dtype in [pb_utils.triton_string_to_numpy(output["data_type"])]
        ])

    def execute(self, requests):
        return [self.answer(request) for request in requests]
"""


def tensor(side, name, datatype, dims, extra=""):
    return f'{side} {{ name: "{name}", data_type: TYPE_{datatype}, dims: {dims} {extra} }}\n'


def write_model(repository, name, config, body, *, batch=8, labels=None, versions=(1,)):
    """`body` returns the outputs from `x` (the first input), `inputs` and `version`."""
    folder = repository / name
    for version in versions:
        (folder / str(version)).mkdir(parents=True, exist_ok=True)
        code = MODEL.format(body=textwrap.indent(textwrap.dedent(body), "    "))
        (folder / str(version) / "model.py").write_text(code)
    (folder / "config.pbtxt").write_text(f'backend: "python"\nmax_batch_size: {batch}\n{config}')
    if labels is not None:
        (folder / "labels.txt").write_bytes(labels.encode())


def write_onnx(path, graph):
    """`graph` is in ONNX's text syntax. The package lives in the servers' environment."""
    program = "import sys, onnx, onnx.parser; onnx.save(onnx.parser.parse_model(sys.argv[1]), sys.argv[2])"
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [SERVERS_PYTHON, "-c", program, f'<ir_version: 8, opset_import: ["" : 13]> {graph}', path], check=True
    )


class Backends:
    """Opens backends on one server, and closes them all at the end."""

    def __init__(self, endpoint):
        self._endpoint, self._opened = endpoint, []

    def __call__(self, model, **config):
        config = TritonConfig.model_validate({"endpoint": self._endpoint, "model": model, **config})
        self._opened.append(TritonBackend(config))
        return self._opened[-1]

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for backend in self._opened:
            await backend.aclose()


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file, "PNG")
    return file.getvalue()


def grey(level, shape=(40, 30)):
    return png(np.full(shape, level))


async def scores(backend, image, *labels):
    response = await backend.classify(image, [pb.Finding(label=label) for label in labels])
    return [score.value if score.HasField("value") else None for score in response.scores]


async def mask(backend, image):
    return np.asarray(Image.open(io.BytesIO((await backend.segment(image)).mask_png)))


async def settings(backend):
    """Each setting's value and source, such as ("sigmoid", "assumed")."""
    return {
        setting.name: (setting.value, pb.SettingSource.Name(setting.source).removeprefix("SETTING_SOURCE_").lower())
        for setting in (await backend.describe()).settings
    }


async def failure(call, kind, match):
    with pytest.raises(BackendError, match=match) as caught:
        await call
    assert pb.FailureKind.Name(caught.value.kind) == f"FAILURE_KIND_{kind}"
    return caught.value
