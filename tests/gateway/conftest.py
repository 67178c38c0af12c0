import pytest

from cxrgate_gateway import flow, served_model


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(flow, "FAULT_WAITS", (0.001, 0.005))
    monkeypatch.setattr(flow, "OVERLOAD_WAITS", (0.001, 0.005))
    monkeypatch.setattr(served_model, "DESCRIBE_WAITS", (0.001, 0.001))
