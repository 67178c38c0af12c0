"""Each process's peak memory while it classifies DICOM files of a detector's full size, with the default limits."""

import asyncio
import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.classifying import classify, full_size_radiographs, image_name, make_dicom_cohort
from benchmarks.figures import Figure, require
from benchmarks.processes import CXRGATE, Cost, Server, run
from benchmarks.workbench import MODEL, ROOT, Workbench, query
from cxrgate.options import RunOptions

sys.path.append(str(ROOT / "tests"))
from support.radiology import radiograph
from support.stores import serve_orthanc
from support.vendor_api import Received, VendorApi

_IMAGES = 186
_VENDOR_SECONDS = 0.3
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
                peaks = list(_peaks(f"from {source}", separate, gateway, embedded))
            scores += first, second
            require(np.ptp(scores, axis=0).max() < 1e-5, "the scores differ between the runs.")
            yield from peaks
    yield from _to_vendor(bench, cohort)


def _to_vendor(bench: Workbench, cohort: Path) -> Iterator[Figure]:
    """The most that a call holds: the file, and a DICOM copy of it to upload."""

    async def score(received: Received) -> object:
        api.requests.clear()
        await asyncio.sleep(_VENDOR_SECONDS)
        return {"score": 0.5 if len(received.body) > 15e6 else None}

    def command(*way: object) -> Cost:
        db = bench.new_path("results.duckdb")
        data = (cohort / "labels.csv", "--images", cohort / "images", "--key", "AccessionNumber")
        cost = run(*CXRGATE, "run", "classify", *data, "--model", MODEL, *way, "--db", db)
        scored = query(db, "SELECT count(DISTINCT case_id) FROM scores WHERE score = 0.5")
        require(scored == [(_IMAGES,)], "the vendor did not get every image at its full size.")
        return cost

    scores = dict.fromkeys((_MODEL / "labels.txt").read_text().splitlines(), "score")
    keys = {"backend": "rest", "request": {"format": "dicom"}, "response": {"scores": scores}}
    with VendorApi(score) as api, bench.gateway(api.url, **keys) as gateway:
        separate, embedded = command("--gateway", gateway.address), command("--config", bench.config(api.url, **keys))
        yield from _peaks("to a vendor's API", separate, gateway, embedded)


def _peaks(route: str, separate: Cost, gateway: Server, embedded: Cost) -> Iterator[Figure]:
    for process, peak in (
        ("evaluator", separate.peak_mb),
        ("gateway", gateway.peak_mb()),
        ("evaluator with the gateway embedded", embedded.peak_mb),
    ):
        yield Figure(f"peak memory, {process}, 15 MB DICOM files {route}", "", "", peak, " MB")


def _enlarged(number: int, path: Path) -> bytes:
    with Image.open(path) as picture:
        pixels = np.asarray(picture.convert("L").resize((2500, 3000)), np.uint16) * 16
    return radiograph(image_name(number), pixels)
