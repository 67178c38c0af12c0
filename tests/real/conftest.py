"""Real servers and real data. What is missing skips a test, except in CI, where it fails."""

import pytest

from support.servers import ROOT, require, serve_triton, serve_vlm


@pytest.fixture(scope="session")
def shared():
    return require(ROOT.parent / "shared", "these tests read their data from it")


@pytest.fixture(scope="session")
def triton(tmp_path_factory):
    """Serves triton_models/ unchanged. Ask for a heavy model with `triton.load("zero_shot")`."""
    with serve_triton(tmp_path_factory.mktemp("server") / "triton.log", ["baseline", "lung_baseline"]) as server:
        yield server


@pytest.fixture(scope="session")
def vlm(tmp_path_factory):
    with serve_vlm(tmp_path_factory.mktemp("server") / "vlm.log") as server:
        yield server
