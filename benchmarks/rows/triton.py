"""Images a second from 1024 px PNGs through real Triton, beside a plain loop. Triton shares the cores."""

import itertools
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.classifying import classify, full_size_radiographs, make_cohort, plain_loop
from benchmarks.figures import Figure, require
from benchmarks.workbench import ROOT, Workbench

_FEW, _MANY = 186, 3720
_MODEL = ROOT / "triton_models" / "baseline"


def measure(bench: Workbench) -> Iterator[Figure]:
    files = [path.read_bytes() for path in full_size_radiographs(bench)]
    few, many = (make_cohort(bench, _MODEL, itertools.cycle(files), size) for size in (_FEW, _MANY))
    with bench.triton(_MODEL) as triton:
        short, _ = classify(few, _MODEL, triton)
        long, scores = classify(many, _MODEL, triton)
        started = time.monotonic()
        expected = plain_loop(sorted((many / "images").iterdir()), _MODEL, triton)
        peer = _MANY / (time.monotonic() - started)
    require(np.allclose(scores, expected, rtol=0, atol=1e-5), "the scores differ from the plain loop's.")
    for work, ours in (
        ("a classifier on Triton: images a second", (_MANY - _FEW) / (long.seconds - short.seconds)),
        (f"the same, with start-up and figures, on {_MANY:,} images", _MANY / long.seconds),
    ):
        yield Figure(work, f"{ours:.0f}", f"plain loop {peer:.0f}", ours / peer, " times")
