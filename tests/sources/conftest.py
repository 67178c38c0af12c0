from functools import cache

import botocore.session
import pytest

from cxrgate.cli import running
from cxrgate.sources.dicomweb import connection
from cxrgate.sources.registry import restart_remote_sources
from cxrgate.stats import intervals
from support.classifying import Workspace, brightness_model
from support.stores import use_environment

# Each new S3 client would parse AWS's service descriptions again.
_one_loader = cache(botocore.session.create_loader)


@pytest.fixture(autouse=True)
def quick_and_unconfigured(monkeypatch):
    use_environment(monkeypatch, {"CXRGATE_PACS_REQUESTS_PER_SECOND": 10_000, "AWS_ENDPOINT_URL": "http://127.0.0.1:0"})
    monkeypatch.setattr(connection, "RETRY_AFTER_SECONDS", (0, 0))
    monkeypatch.setattr(botocore.session, "create_loader", _one_loader)
    restart_remote_sources()
    yield
    restart_remote_sources()


@pytest.fixture(autouse=True)
def no_metrics(monkeypatch):
    """These tests are about which files are read. A run's intervals and summary are half of its cost."""
    monkeypatch.setattr(intervals, "read_results", lambda *_: None)
    monkeypatch.setattr(running, "print_summary", lambda *_: None)


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def model():
    """The options that name it, and the findings of each call."""
    with brightness_model("Mass") as (model, asked):
        yield ("--gateway", model.gateway, "--model", model.name), asked
