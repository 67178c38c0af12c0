"""A case that fails keeps the size of its true mask, and is still not scored."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest

from cxrgate.task.benchmark import CaseFailedError
from support import tasks
from support.classifying import Workspace
from support.pictures import png_bytes


def mask(rows):
    pixels = np.zeros((30, 40), np.uint8)
    pixels[:rows, :10] = 255
    return png_bytes(pixels)


def test_a_missing_or_unreadable_predicted_mask(tmp_path):
    work = Workspace(tmp_path)
    for name, rows in {"a": 5, "b": 7, "c": 0}.items():
        work.write(f"truth/{name}.png", mask(rows))
    work.write("model/a.png", mask(5))
    work.write("model/c.png", b"no picture")
    cases = work.write("cases.csv", "image,mask\na,truth/a.png\nb,truth/b.png\nc,truth/c.png\n")
    assert tasks.import_into(work.db, "segment", cases=cases, masks=tmp_path / "model").failed == 2
    query = "SELECT truth_pixels, width, height, predicted_pixels, dice FROM stored_overlaps ORDER BY case_id"
    assert work.sql(query) == [(50, 40, 30, 50, 1), (70, 40, 30, None, None), (0, 40, 30, None, None)]
    assert work.sql("SELECT n, dice FROM segmentation_metrics") == [(1, 1)]


def test_a_failed_call(tmp_path):
    async def read(_):
        return mask(7)

    async def segment(_):
        raise CaseFailedError("the endpoint is down.", by_endpoint=True)

    work = Workspace(tmp_path)
    work.write("a.png", mask(7))
    benchmark = tasks.benchmark("segment", cases=work.write("cases.csv", "image,mask\na.png,a.png\n"))
    with pytest.raises(CaseFailedError) as failure:
        asyncio.run(benchmark.play(benchmark.cases[0], SimpleNamespace(read=read, segment=segment)))
    assert failure.value.rows == {
        "stored_overlaps": [{"class": "foreground", "height": 30, "width": 40, "truth_pixels": 70}]
    }
