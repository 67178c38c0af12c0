"""Real servers and real data. What is missing skips a test, except in CI, where it fails."""

import pytest

from support.servers import ROOT, require, serve_triton, serve_vlm
from support.stores import orthanc, seaweedfs  # noqa: F401 (fixtures)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a server, or a file's fixtures, go to one worker, which starts it once."""
    items = [item for item in items if item.path.is_relative_to(ROOT / "tests" / "real")]
    own = {item: next((name for name in ("triton", "vlm") if name in item.fixturenames), None) for item in items}
    of_file = {item.path: server for item, server in own.items() if server}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(own[item] or of_file.get(item.path, item.path.stem)))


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
