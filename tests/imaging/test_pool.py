import subprocess
import sys
import threading

import pytest

from cxrgate_common.cores import usable_cores
from cxrgate_common.imaging import off_loop


async def test_work_leaves_the_event_loops_thread():
    assert await off_loop(threading.get_ident) != threading.get_ident()
    assert await off_loop(divmod, 7, 2) == (3, 1)


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_containers_quota_limits_the_threads(tmp_path, monkeypatch, files, limited):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (1 if limited else 8)


def test_importing_loads_no_decoder():
    code = "import sys, cxrgate_common.imaging; print({'pydicom', 'PIL', 'imagecodecs'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
