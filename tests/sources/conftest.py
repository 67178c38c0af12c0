import pytest

from cxrgate.sources.dicomweb import connection
from cxrgate.sources.registry import restart_remote_sources
from support.classifying import Workspace, brightness_model
from support.stores import use_environment


@pytest.fixture(autouse=True)
def quick_and_unconfigured(monkeypatch):
    use_environment(monkeypatch, {"CXRGATE_PACS_REQUESTS_PER_SECOND": 10_000, "AWS_ENDPOINT_URL": "http://127.0.0.1:0"})
    monkeypatch.setattr(connection, "RETRY_AFTER_SECONDS", (0, 0))
    restart_remote_sources()
    yield
    restart_remote_sources()


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def model():
    """The options that name it, and the findings of each call."""
    with brightness_model("Mass") as (model, asked):
        yield ("--gateway", model.gateway, "--model", model.name), asked
