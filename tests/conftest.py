import pytest


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """What `check --scores` remembers stays out of the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield
