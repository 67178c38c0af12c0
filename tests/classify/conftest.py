import logging

import pytest

from support.classifying import Workspace


@pytest.fixture
def work(tmp_path, caplog):
    caplog.set_level(logging.INFO, "cxrgate")
    return Workspace(tmp_path)
