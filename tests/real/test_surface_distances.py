"""Surface distances and surface Dice equal MONAI's, which runs beside the servers' PyTorch."""

import json
import subprocess

import numpy as np
import pytest

from cxrgate.tasks.segment.measures import Extent, measure
from support.servers import ROOT, require
from support.volumes import blob

PYTHON = ROOT / ".tools/servers/bin/python"
TOLERANCE = 1.45
MONAI = f"""
import json, sys, numpy as np, torch
from monai.metrics import compute_surface_dice
from monai.metrics.utils import get_edge_surface_distance

for path in sys.argv[1:]:
    given = np.load(path)
    truth, predicted = torch.tensor(given["truth"]), torch.tensor(given["predicted"])
    spacing = given["spacing"].tolist()
    _, distances, _ = get_edge_surface_distance(predicted, truth, spacing=spacing, symmetric=True)
    dice = compute_surface_dice(predicted[None, None], truth[None, None], [{TOLERANCE}], True, spacing=spacing)
    print(json.dumps([float(np.percentile(np.concatenate(distances), 95)), dice.item()]))
"""


def test_equal_monais(tmp_path):
    require(PYTHON, "`make real-setup` installs it")
    paths, ours = [], []
    for shape, spacing in [((300, 400), (0.14, 0.3)), ((40, 90, 70), (2.5, 0.7, 0.9)), ((30, 30, 30), (0.6,) * 3)]:
        for smoothing in (0, 2, 6):
            truth, predicted = blob(1, shape, 5), blob(smoothing, shape, smoothing)
            paths.append(tmp_path / f"{len(paths)}.npz")
            np.savez(paths[-1], truth=truth, predicted=predicted, spacing=spacing)
            found = measure(truth, predicted, Extent(shape, spacing), TOLERANCE)
            ours.append([found.hd95_mm, found.surface_dice])
    printed = subprocess.run([PYTHON, "-c", MONAI, *paths], cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True)
    # MONAI works in 32 bits.
    assert np.array(ours) == pytest.approx(
        np.array([json.loads(line) for line in printed.stdout.splitlines()]), rel=1e-6
    )
