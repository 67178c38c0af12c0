"""The lung baseline on real Triton, against the Hannover masks."""

import csv
import io
import json
import subprocess
import sys

import duckdb
import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import f1_score

from cxrgate.client import background, connected
from cxrgate.options import Model
from cxrgate_common.v1 import gateway_pb2 as pb


def cxrgate(*arguments):
    command = [sys.executable, "-m", "cxrgate", *map(str, arguments), "--format", "json"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return {row["site"]: row for row in json.loads(finished.stdout)}


def test_a_run_equals_an_import_of_the_same_masks_and_scikit_learn(shared, triton, tmp_path):
    table, db, masks = shared / "data/hannover/lungs.csv", tmp_path / "db.duckdb", tmp_path / "masks"
    masks.mkdir()
    expected = {}
    with connected(Model(name="lung_baseline", endpoint=triton.endpoint)) as client:
        for row in csv.DictReader(table.read_text().splitlines()):
            image = table.parent / row["image"]
            request = pb.SegmentRequest(model="lung_baseline", image=pb.Image(data=image.read_bytes()))
            png = background.wait_for(client.segment(request)).mask_png
            (masks / image.name).write_bytes(png)
            # Only the pixels in either mask, which leaves Dice the same and scikit-learn much less to do.
            pair = np.array([np.ravel(Image.open(file)) for file in (table.parent / row["mask"], io.BytesIO(png))])
            expected[row["image"]] = f1_score(*pair[:, pair.any(axis=0)], labels=[1, 2], average="macro")

    common = ["--db", db, "--classes", "left lung=2,right lung=1"]
    ran = cxrgate(
        "run", "segment", table, "--endpoint", triton.endpoint, "--model", "lung_baseline", "--name", "r", *common
    )
    imported = cxrgate("import", "segment", table, masks, "--name", "i", *common)

    assert set(ran) == {"hannover", "all"}
    assert (ran["all"]["n"], ran["all"]["coverage"]) == (72, 1)
    assert ran["all"]["dice"] > 0.7
    assert imported["all"] == pytest.approx(ran["all"] | {"run": "i"})
    with duckdb.connect(db, read_only=True) as connection:
        found = connection.sql("SELECT case_id, dice FROM segmentation_images WHERE run = 'r'").fetchall()
    assert dict(found) == pytest.approx(expected, abs=1e-12)
