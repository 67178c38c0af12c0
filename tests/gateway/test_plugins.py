"""Backends from other packages, installed as pip would leave them: a module and a dist-info folder on the path."""

import sys
from pathlib import Path

import numpy as np
import pytest

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.registry import installed_backends
from cxrgate_gateway.config import single_model_config
from cxrgate_gateway.errors import ConfigError
from support.commands import cxrgate, query
from support.gateway import ask, classify, config_for, describe, gateway_for
from support.pictures import png_bytes

TOY = (Path(__file__).parents[1] / "support" / "toy_backend.py").read_text()
URL = "http://127.0.0.1:8000/v1"
TENSORS = """
import numpy as np
from cxrgate_gateway.plugin import ModelConfig
from cxrgate_gateway.tensors.backend import TensorBackend
from cxrgate_gateway.tensors.options import TensorOptions
from cxrgate_gateway.tensors.preprocess import Preprocess
from cxrgate_gateway.tensors.server import ModelMetadata, Result, Tensor

class ToyConfig(ModelConfig):
    schemes = ("toy",)
    toy: TensorOptions = TensorOptions()
    preprocess: Preprocess = Preprocess()

    @classmethod
    def backend_class(cls):
        return ToyBackend

class ToyBackend(TensorBackend):
    def __init__(self, config):
        super().__init__(config, "toy", config.toy, config.preprocess)

    async def metadata(self):
        image, logits = Tensor("x", "FP32", np.float32, (1, 8, 8)), Tensor("y", "FP32", np.float32, (2,))
        return ModelMetadata("1", [image], [logits], max_batch_size=4)

    async def infer(self, inputs, output):
        means = inputs["x"].mean(axis=(1, 2, 3))
        return Result({output: np.stack([means, -means], axis=1)}, "1")
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    modules = []

    def install(source=TOY, name="toy"):
        module = f"plugin_{len(modules)}"
        modules.append(module)
        info = tmp_path / module / f"{module}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[cxrgate.backends]\n{name} = {module}:ToyConfig\n")
        (info.parent / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        installed_backends.cache_clear()

    yield install
    installed_backends.cache_clear()
    for module in modules:
        sys.modules.pop(module, None)


def grey(level):
    return png_bytes(np.full((16, 16), level, np.uint8))


def test_a_run_reaches_a_plug_in_by_its_scheme(install, tmp_path):
    install()
    for level in (51, 204):
        (tmp_path / f"{level}.png").write_bytes(grey(level))
    (tmp_path / "labels.csv").write_text("image,Edema\n51.png,0\n204.png,1\n")
    db, model = tmp_path / "results.duckdb", ("--endpoint", "toy://lamp", "--model", "m")
    cxrgate("run", "classify", tmp_path / "labels.csv", "--images", tmp_path, *model, "--db", db, status=0)
    assert [row["score"] for row in query(db, "SELECT score FROM scores ORDER BY label")] == pytest.approx([0.2, 0.8])


async def test_a_plug_in_has_its_own_keys_and_capabilities(install):
    install()
    async with gateway_for("toy://me:password@lamp?key=1", invert=True) as gateway:
        model = await describe(gateway)
        assert model.capabilities == [pb.CAPABILITY_CLASSIFY]
        settings = {setting.name: setting.value for setting in model.settings}
        assert settings == {"invert": "True", "endpoint": "toy://lamp", "model": "m"}
        assert (await classify(gateway, "Edema", image=grey(51))).scores[0].value == pytest.approx(0.8)
        assert (await classify(gateway, "Edema", image=b"text")).failure.kind == pb.FAILURE_KIND_BAD_IMAGE
        assert (await ask(gateway)).failure.message == "This model cannot chat."


@pytest.mark.parametrize(
    ("endpoint", "keys", "said"),
    [
        (URL, {"invert": True}, "has invert, which is only for backend: toy"),
        ("toy://lamp", {"extra_body": {}}, "has extra_body, which is only for an HTTP endpoint"),
    ],
)
def test_one_backend_s_key_is_refused_for_another(install, endpoint, keys, said):
    install()
    with pytest.raises(ValueError, match=said):
        config_for(endpoint, **keys)


def test_a_plug_in_that_shares_a_scheme_is_chosen_by_name(install):
    install(TOY.replace('("toy",)', '("http",)\n    selected_by = "backend"'))
    chosen = [type(config_for(URL, **keys).models["m"]).__name__ for keys in ({}, {"backend": "toy"})]
    assert chosen == ["OpenAiConfig", "ToyConfig"]


def test_two_backends_for_one_scheme_are_not_guessed_between(install):
    install()
    install(name="other")
    with pytest.raises(ConfigError, match="endpoint fits the backends other and toy; say which with `backend: NAME`"):
        single_model_config("m", "toy://lamp")


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (["import absent_library"], "No module named 'absent_library'"),
        (["raise SystemExit('no licence')"], "no licence"),
        (["ToyConfig = 3"], "not a subclass of ModelConfig"),
        ([TOY.replace("backend_class", "backend_type")], "defines backend_class"),
        ([TOY.replace('("toy",)', '"toy"')], "not a tuple"),
        ([TOY, TOY], "have this name"),
    ],
    ids=["import", "exit", "type", "abstract", "schemes", "twice"],
)
def test_a_broken_plug_in_is_explained_and_leaves_the_others_working(install, sources, cause):
    for source in sources:
        install(source)
    assert single_model_config("m", URL).models["m"].endpoint == URL
    with pytest.raises(ConfigError, match=rf"installed backends are litellm .*toy \(unusable: .*{cause}"):
        single_model_config("m", "toy://lamp")


async def test_a_backend_whose_library_is_missing_is_a_misconfiguration(install):
    install(TOY.replace("return ToyBackend", "import absent_library"))
    async with gateway_for("toy://lamp") as gateway:
        failures = [(await describe(gateway)).failure, (await classify(gateway, "Edema")).failure]
    assert [(each.kind, "absent_library" in each.message) for each in failures] == [
        (pb.FAILURE_KIND_MISCONFIGURED, True)
    ] * 2


async def test_metadata_and_infer_are_enough_for_a_tensor_backend(install):
    install(TENSORS)
    keys = {"toy": {"labels": ["Edema", "Mass"]}, "preprocess": {"input_range": [0, 10]}}
    async with gateway_for("toy://lamp", **keys) as gateway:
        settings = {setting.name: setting.value for setting in (await describe(gateway)).settings}
        response = await classify(gateway, "mass", "edema", image=grey(51))
    assert (settings["toy.activation"], settings["preprocess.size"]) == ("sigmoid", "[8, 8]")
    assert [score.value for score in response.scores] == pytest.approx([1 / (1 + np.exp(2)), 1 / (1 + np.exp(-2))])
    async with gateway_for("toy://lamp") as gateway:
        assert (
            "have no labels on the server; list them in order in toy.labels"
            in (await describe(gateway)).failure.message
        )
