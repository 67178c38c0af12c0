"""What the Triton backend does before any server answers."""

import socket

import pytest

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.config import TritonOptions
from cxrgate_gateway.config import load_config
from cxrgate_gateway.errors import BackendError, ConfigError
from cxrgate_gateway.tensors.preprocess import Preprocess
from cxrgate_gateway.tensors.settings import Settings
from support.servers import ROOT
from support.triton_models import Backends, failure


@pytest.mark.parametrize("listening", [False, True], ids=["refuses", "never speaks"])
async def test_a_server_that_is_down_is_unreachable(listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        async with Backends(f"triton://127.0.0.1:{port.getsockname()[1]}") as backend:
            error = await failure(backend("any").describe(), "UNREACHABLE", "Cannot reach Triton at triton://127.0.0.1")
    assert (error.retry, error.overloaded) == (True, False)


@pytest.mark.parametrize("key", ["ca_file", "chat_template"])
def test_a_missing_file_is_found_when_the_backend_opens(tmp_path, key):
    config = {key: tmp_path / "absent"}
    with pytest.raises(ConfigError, match=key):
        Backends("tritons://127.0.0.1:8001")("any", **config if key == "ca_file" else {"triton": config})


def test_the_config_overrides_the_server_which_overrides_a_guess():
    declared = {"activation": "sigmoid", "size": 224, "checkpoint": "net"}
    settings = Settings("triton", TritonOptions(activation="none"), Preprocess(), declared)
    chosen = [settings.choose(name, "guess") for name in ("triton.activation", "preprocess.size", "preprocess.fit")]
    assert chosen == ["none", (224, 224), "guess"]
    assert {name: setting.source for name, setting in settings.recorded.items()} == {
        "checkpoint": pb.SETTING_SOURCE_SERVER,
        "triton.activation": pb.SETTING_SOURCE_CONFIG,
        "preprocess.size": pb.SETTING_SOURCE_SERVER,
        "preprocess.fit": pb.SETTING_SOURCE_ASSUMED,
    }


def test_a_wrong_declaration_on_the_server_is_named():
    with pytest.raises(BackendError, match="wrong activation"):
        Settings("triton", TritonOptions(), Preprocess(), {"activation": "relu"})


def test_the_classifier_example_shows_every_setting_that_applies():
    (model,) = load_config(ROOT / "examples" / "triton-classifier.yaml").models.values()
    for_other_kinds = {"findings_input", "mask_threshold", "background_channel", "chat_template"}
    for_other_kinds |= {"box_format", "box_scale", "box_columns", "nms_iou", "min_score", "max_marks"}
    for_other_kinds |= {"scores_output", "classes_output", "count_output"}
    assert model.triton.model_fields_set == set(TritonOptions.model_fields) - for_other_kinds - {"inputs", "outputs"}
    assert model.preprocess.model_fields_set == set(Preprocess.model_fields)


def test_a_chat_template_is_found_beside_the_config_file():
    (model,) = load_config(ROOT / "examples" / "triton-vllm.yaml").models.values()
    assert model.triton.chat_template == ROOT / "examples" / "medgemma-4b-it"
