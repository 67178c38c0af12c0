"""Each process's peak memory while it classifies DICOM files of a detector's full size, with the default limits."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.classifying import classify, full_size_radiographs, image_name, make_dicom_cohort
from benchmarks.figures import Figure, require
from benchmarks.processes import run
from benchmarks.workbench import ROOT, Workbench
from cxrgate.options import RunOptions

sys.path.append(str(ROOT / "tests"))
from support.radiology import radiograph
from support.stores import serve_orthanc

_IMAGES = 186
_MODEL = ROOT / "triton_models" / "baseline"


def measure(bench: Workbench) -> Iterator[Figure]:
    run(ROOT / "scripts" / "install_tools.sh", "orthanc")
    files = map(_enlarged, range(_IMAGES), full_size_radiographs(bench))
    cohort = make_dicom_cohort(bench, _MODEL, files, _IMAGES)
    with bench.triton(_MODEL) as triton, serve_orthanc(bench.new_path("orthanc")) as pacs:
        pacs.store(map(Path.read_bytes, (cohort / "images").iterdir()))
        scores = []
        for source, images in (("a folder", None), ("a PACS", pacs.url)):
            command = functools.partial(
                classify, cohort, _MODEL, triton, "--key", "AccessionNumber",
                images=images, environment=pacs.environment, in_flight=RunOptions.concurrency,
            )  # fmt: skip
            with bench.gateway(f"triton://{triton.address}", _MODEL.name) as gateway:
                (embedded, first), (separate, second) = command(), command(gateway=gateway)
                peaks = {
                    "evaluator": separate.peak_mb,
                    "gateway": gateway.peak_mb(),
                    "evaluator with the gateway embedded": embedded.peak_mb,
                }
            scores += first, second
            require(np.ptp(scores, axis=0).max() < 1e-5, "the scores differ between the runs.")
            for process, peak in peaks.items():
                yield Figure(f"peak memory, {process}, 15 MB DICOM files from {source}", "", "", peak, " MB")


def _enlarged(number: int, path: Path) -> bytes:
    with Image.open(path) as picture:
        pixels = np.asarray(picture.convert("L").resize((2500, 3000)), np.uint16) * 16
    return radiograph(image_name(number), pixels)
