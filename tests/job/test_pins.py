"""The images, the chart and the package name the same versions."""

import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cxrgate_gateway.config import load_config
from support.servers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def lines(path):
    return [line for line in (ROOT / path).read_text().splitlines() if line and not line.startswith("#")]


@pytest.mark.parametrize(
    ("pinned", "wanted"),
    [
        ("docker/requirements.txt", PROJECT["dependencies"]),
        ("docker/triton-requirements.txt", lines("triton_models/requirements.txt")),
    ],
)
def test_the_pins_cover_every_dependency(pinned, wanted):
    pins = dict(line.split("==") for line in lines(pinned))
    for requirement in map(Requirement, wanted):
        version = pins.get(canonicalize_name(requirement.name))
        assert version, f"{pinned} lacks {requirement}; docs/kubernetes.md says how to remake it"
        assert version in requirement.specifier


def test_the_chart_and_compose_use_this_version():
    assert yaml.safe_load((ROOT / "helm/cxrgate/Chart.yaml").read_text())["appVersion"] == PROJECT["version"]
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    assert {service["image"].rpartition(":")[2] for service in services.values()} == {PROJECT["version"]}


def test_compose_gives_the_gateway_its_token_its_port_and_time_to_drain():
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    gateway = services["gateway"]
    source, target, _ = gateway["volumes"][0].split(":")
    config = load_config(ROOT / source)
    assert gateway["command"][-1] == target
    assert config.tokens[0].env in gateway["environment"]
    assert gateway["ports"] == [f"127.0.0.1:50051:{config.listen.rpartition(':')[2]}"]
    assert int(gateway["stop_grace_period"].removesuffix("s")) > config.drain_seconds
    for name, model in config.models.items():
        assert model.endpoint == "triton://triton:8001"
        assert f'"--load-model={name}"' in (ROOT / "Dockerfile").read_text()
