"""The vLLM backend's contract: SmolVLM in triton_models/vlm, and a stand-in that shows what it was sent."""

import asyncio
import base64
import json
import math

import numpy as np
import pytest

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import ChatImage, Turn
from cxrgate_gateway.backends.triton.config import TritonConfig
from cxrgate_gateway.backends.triton.connection import Connection
from support.servers import ROOT, TRITON_MODELS, serve_triton
from support.triton_models import Backends, failure, png, settings

MIRROR = """
import json
import numpy as np
import triton_python_backend_utils as pb_utils

class TritonPythonModel:
    def execute(self, requests):
        for request in requests:
            sent = {tensor.name(): tensor.as_numpy().tolist() for tensor in request.inputs()}
            prompt, sender = sent["text_input"][0], request.get_response_sender()
            pieces = [json.dumps(sent, default=bytes.decode).encode()]
            if b"ECHO" in prompt:
                pieces = [prompt, b"N", b"o"]
            if b"SILENCE" in prompt:
                pieces = [b" "]
            if b"FAIL " in prompt:
                problem = pb_utils.TritonError("Error generating stream: " + prompt.decode().split("FAIL ")[1])
                sender.send(pb_utils.InferenceResponse([], error=problem))
                pieces = []
            if b"FLOOD" in prompt:
                pieces = [b"a" * (1 << 20)] * 12
            if b"HUGE" in prompt:
                pieces = [b"a" * (40 << 20)]
            for piece in pieces:
                sender.send(pb_utils.InferenceResponse([pb_utils.Tensor("text_output", np.array([piece], object))]))
            sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
"""
SMOLVLM = ROOT / ".tools" / "smolvlm"


def picture(colour):
    return ChatImage("image/png", png(np.broadcast_to(colour, (64, 64, 3))))


@pytest.fixture
async def smolvlm(triton):
    triton.load("vlm")
    async with Backends(triton.endpoint) as backends:
        yield backends("vlm")


@pytest.fixture(scope="module")
def mirror_server(tmp_path_factory):
    """Like an older vLLM backend, it has no chat template and no `return_` inputs."""
    repository = tmp_path_factory.mktemp("models")
    (repository / "mirror" / "1").mkdir(parents=True)
    (repository / "mirror" / "1" / "model.py").write_text(MIRROR)
    lines = (TRITON_MODELS / "vlm" / "config.pbtxt").read_text().splitlines()
    kept = [line for line in lines if "return_" not in line and "description" not in line]
    (repository / "mirror" / "config.pbtxt").write_text("\n".join(kept))
    with serve_triton(tmp_path_factory.mktemp("log") / "log", ["mirror"], repository=repository) as server:
        yield server


@pytest.fixture
async def backend(mirror_server):
    async with Backends(mirror_server.endpoint) as backends:
        yield backends


async def test_a_name_is_enough_to_ask_about_a_picture(smolvlm):
    described = await settings(smolvlm)
    assert described["triton.chat_template"][1] == "server"
    assert "smolvlm" in described["checkpoint"][0].lower()
    turns = [Turn("user", "What colour is this picture? Answer with one word.", (picture([255, 0, 0]),))]
    response = await smolvlm.chat(turns, pb.Generation(temperature=0, max_tokens=12, top_logprobs=5))
    assert "red" in response.text.lower()
    assert (response.outcome, response.finish_reason, response.echoed_prompt) == (pb.OUTCOME_ANSWERED, "stop", False)
    assert response.call.model_version == "1"
    assert response.call.input_tokens > 64
    assert response.call.output_tokens == len(response.logprobs)
    assert "".join(position.chosen for position in response.logprobs).startswith(response.text)
    first = response.logprobs[0]
    assert (len(first.likely), first.likely[0].token) == (5, first.chosen)
    assert 0.3 < sum(math.exp(token.logprob) for token in first.likely) <= 1


async def test_a_conversation_carries_its_images_and_a_cut_reply_is_truncated(smolvlm):
    turns = [
        Turn("system", "You describe pictures."),
        Turn("user", "What is this?", (picture([255, 0, 0]),)),
        Turn("assistant", "A red square."),
        Turn("user", "Describe this one at length.", (picture([0, 0, 255]),)),
    ]
    response = await smolvlm.chat(turns, pb.Generation(temperature=0, max_tokens=2))
    assert (response.outcome, response.call.output_tokens) == (pb.OUTCOME_TRUNCATED, 2)
    assert response.call.input_tokens > 2 * 64
    assert not response.logprobs


async def test_an_error_inside_the_stream_is_a_failure_and_never_the_reply(smolvlm):
    call = smolvlm.chat([Turn("user", "Hello")], pb.Generation(extra_body_json='{"beams": 3}'))
    await failure(call, "REJECTED", "unsupported sampling parameters: beams")


async def test_cancelling_a_call_stops_the_generation(smolvlm, triton):
    await smolvlm.describe()
    endless = pb.Generation(temperature=100, max_tokens=4000, extra_body_json='{"seed": 0}')
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(smolvlm.chat([Turn("user", "Go on.")], endless), 1.5)
    response = await asyncio.wait_for(smolvlm.chat([Turn("user", "Hello")], pb.Generation(max_tokens=1)), 60)
    assert response.call.output_tokens == 1
    assert "A generation was cancelled" in triton.log.read_text()


async def test_our_model_has_the_vllm_backend_s_defaults_and_streams(smolvlm, triton):
    connection = Connection(TritonConfig(endpoint=triton.endpoint, model="vlm"))
    prompt = b"<|im_start|>User: Write a long story about a cat.<end_of_utterance>\nAssistant:"
    inputs = {
        "text_input": np.array([prompt], object),
        "sampling_parameters": np.array([b'{"temperature": 0}'], object),
        "return_num_output_tokens": np.array([True]),
    }
    outputs = ["text_output", "num_output_tokens"]
    (whole,) = await connection.stream(inputs, outputs)
    pieces = await connection.stream(inputs | {"stream": np.array([True])}, outputs)
    await connection.aclose()
    assert whole["num_output_tokens"][0] == len(pieces) == 16
    assert whole["text_output"][0] == prompt + b"".join(piece["text_output"][0] for piece in pieces)


async def test_a_model_with_no_template_says_which_setting_gives_one(backend):
    await failure(backend("mirror").describe(), "MISCONFIGURED", "triton.chat_template")


async def test_the_request_follows_the_contract_with_a_template_from_a_model_folder(backend):
    images = (picture([1, 2, 3]), picture([4, 5, 6]))
    generation = pb.Generation(temperature=0, extra_body_json='{"seed": 7}')
    response = await backend("mirror", triton={"chat_template": SMOLVLM}).chat(
        [Turn("user", "Which?", images)], generation
    )
    sent = json.loads(response.text)
    assert json.loads(sent.pop("sampling_parameters")[0]) == {"max_tokens": 2048, "temperature": 0, "seed": 7}
    assert sent == {
        "text_input": ["<|im_start|>User: Which?<image><image><end_of_utterance>\nAssistant:"],
        "image": [base64.b64encode(image.data).decode() for image in images],
        "stream": [False],
        "exclude_input_in_output": [True],
    }
    assert not response.call.HasField("output_tokens")


async def test_an_echoed_prompt_is_cut_off_and_a_blank_reply_is_empty(backend):
    model = backend("mirror", triton={"chat_template": SMOLVLM})
    echo = await model.chat([Turn("user", "ECHO Yes")], pb.Generation())
    assert (echo.text, echo.echoed_prompt) == ("No", True)
    assert (await model.chat([Turn("user", "SILENCE")], pb.Generation())).outcome == pb.OUTCOME_EMPTY


@pytest.mark.parametrize(
    ("prompt", "kind", "message"),
    [
        ("FAIL EngineCore encountered an issue. See stack trace (above).", "UNREACHABLE", "has died"),
        ("FAIL 'NoneType' object has no attribute 'lora_name'", "MISCONFIGURED", "sampling parameters.*--extra-body"),
        ("FLOOD", "REJECTED", "limit of 8 MiB"),
        ("HUGE", "REJECTED", "limit of 8 MiB"),
    ],
)
async def test_a_dead_engine_an_unknown_field_and_an_overlong_stream_are_told_apart(backend, prompt, kind, message):
    model = backend("mirror", triton={"chat_template": SMOLVLM})
    await failure(model.chat([Turn("user", prompt)], pb.Generation()), kind, message)
