"""Images a second from 1024 px PNGs through real Triton, beside a plain loop. Triton shares the cores."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from tritonclient.grpc import InferenceServerClient, InferInput

from benchmarks.classifying import classify, full_size_radiographs, make_cohort
from benchmarks.figures import Figure, require
from benchmarks.processes import Server
from benchmarks.workbench import Workbench

_FEW, _MANY = 186, 3720


def measure(bench: Workbench) -> Iterator[Figure]:
    sources = full_size_radiographs(bench)
    few, many = (make_cohort(bench, sources, size) for size in (_FEW, _MANY))
    with bench.triton() as triton:
        short, _ = classify(few, triton)
        long, scores = classify(many, triton)
        started = time.monotonic()
        expected = _plain_loop(sorted((many / "images").iterdir()), triton)
        peer = _MANY / (time.monotonic() - started)
    require(np.allclose(scores, expected, rtol=0, atol=1e-5), "the scores differ from the plain loop's.")
    for work, ours, must, aim in (
        ("a classifier on Triton: images a second", (_MANY - _FEW) / (long.seconds - short.seconds), 1.5, 2),
        (f"the same, with start-up and figures, on {_MANY:,} images", _MANY / long.seconds, None, None),
    ):
        yield Figure(work, f"{ours:.0f}", f"plain loop {peer:.0f}", ours / peer, " times", must, aim)


def _plain_loop(paths: list[Path], triton: Server) -> list[np.ndarray]:
    scores = []
    with InferenceServerClient(triton.address) as client:
        for path in paths:
            with Image.open(path) as image:
                pixels = np.asarray(image.convert("L").resize((128, 128), Image.Resampling.BILINEAR), np.float32)
            tensor = InferInput("image", [1, 1, 128, 128], "FP32")
            tensor.set_data_from_numpy(pixels[None, None] / 255)
            scores.append(client.infer("baseline", [tensor]).as_numpy("scores")[0])
    return scores
