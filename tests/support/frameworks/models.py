"""The models that each serving framework's program serves. This folder runs in the frameworks' own environments."""

import runpy
import sys
import types
from pathlib import Path

import numpy as np

_BASELINE = Path(__file__).resolve().parents[3] / "triton_models" / "baseline"
LABELS = (_BASELINE / "labels.txt").read_text().split()

# Triton's own model file, without Triton.
sys.modules["triton_python_backend_utils"] = types.ModuleType("triton_python_backend_utils")
_measure = runpy.run_path(str(_BASELINE / "1" / "model.py"))["measure"]


def baseline(images):
    return _measure(images[:, 0])


def bright_pixels(images):
    return (images[:, 0] > 0.5).astype(np.uint8)


def broken(images):
    raise RuntimeError("the weights are missing")


def _tensors(name, datatype, *shape):
    return [{"name": name, "datatype": datatype, "shape": [-1, *shape]}]


_IMAGE, _SCORES = _tensors("image", "FP32", 1, 128, 128), _tensors("scores", "FP32", 8)
# Each name's function, and the inputs and outputs that its metadata declares.
MODELS = {
    "baseline": (baseline, _IMAGE, _SCORES),
    "undeclared": (baseline, [], []),
    "segmenter": (bright_pixels, _IMAGE, _tensors("mask", "UINT8", 128, 128)),
    "broken": (broken, _IMAGE, _SCORES),
}
