"""Images a second from 1024 px PNGs through real Triton, on the same cores, beside a plain loop and perf_analyzer."""

import csv
import itertools
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.classifying import classify, full_size_radiographs, make_cohort, plain_loop
from benchmarks.figures import Figure, require
from benchmarks.processes import Server, run
from benchmarks.workbench import IN_FLIGHT, ROOT, Workbench

_FEW, _MANY = 186, 3720
_MODEL = ROOT / "triton_models" / "baseline"


def measure(bench: Workbench) -> Iterator[Figure]:
    files = [path.read_bytes() for path in full_size_radiographs(bench)]
    few, many = (make_cohort(bench, _MODEL, itertools.cycle(files), size) for size in (_FEW, _MANY))
    with bench.triton(_MODEL) as triton:
        # Or the cost of a cold server would be subtracted with the start-up.
        classify(few, _MODEL, triton)
        short, _ = classify(few, _MODEL, triton)
        long, scores = classify(many, _MODEL, triton)
        started = time.monotonic()
        expected = plain_loop(sorted((many / "images").iterdir()), _MODEL, triton)
        peer = _MANY / (time.monotonic() - started)
        ready = _from_ready_tensors(bench, triton)
    require(np.allclose(scores, expected, rtol=0, atol=1e-5), "the scores differ from the plain loop's.")
    rate = (_MANY - _FEW) / (long.seconds - short.seconds)
    for work, ours in (
        ("a classifier on Triton: images a second", rate),
        (f"the same, with start-up and figures, on {_MANY:,} images", _MANY / long.seconds),
    ):
        yield Figure(work, f"{ours:.0f}", f"plain loop {peer:.0f}", ours / peer, " times")
    work = "the same without start-up, beside ready tensors"
    yield Figure(work, f"{rate:.0f}", f"perf_analyzer {ready:.0f}", 100 * rate / ready, "%")


def _from_ready_tensors(bench: Workbench, triton: Server) -> float:
    """Images a second, at the best of one to four requests in flight, each of half as many images as cxrgate has."""
    command, libraries, report = bench.peer("perf_analyzer"), bench.new_path("libraries"), bench.new_path("rates.csv")
    libraries.mkdir()
    # Its wheel leaves out two libraries, which Triton's holds under other names.
    for name, copy in (("libb64.so.0d", "libb64-*"), ("libcudart.so.12", "libcudart-*")):
        (libraries / name).symlink_to(next(ROOT.glob(f".tools/servers/lib/*/*/nvidia_pytriton.libs/{copy}")))
    run(
        command, "-m", _MODEL.name, "-i", "grpc", "-u", triton.address, "-b", IN_FLIGHT // 2, "--concurrency-range",
        "1:4", "--measurement-interval", 2000, "--stability-percentage", 50, "-f", report,
        environment={"LD_LIBRARY_PATH": str(libraries)},
    )  # fmt: skip
    return max(float(row["Inferences/Second"]) for row in csv.DictReader(report.read_text().splitlines()))
