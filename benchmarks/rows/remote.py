"""The `triton` row's images from real SeaweedFS and Orthanc, 20 ms away, beside the same files in a folder."""

import functools
import itertools
import os
import sys
import timeit
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import uid

from benchmarks.classifying import (
    IMAGES_A_PATIENT,
    classify,
    full_size_radiographs,
    image_name,
    make_cohort,
    make_dicom_cohort,
    plain_loop,
)
from benchmarks.figures import Figure, require
from benchmarks.processes import Server, leaving_a_core, run
from benchmarks.workbench import ROOT, Workbench, query

sys.path.append(str(ROOT / "tests"))
from support.radiology import radiograph
from support.stores import serve_orthanc, serve_seaweedfs

_IMAGES = 1116
_DELAY_SECONDS = 0.02
_MODEL = ROOT / "triton_models" / "baseline"
# The defaults spare a hospital's PACS, and allow only 20 requests a second.
_PACS_LIMITS = {"CXRGATE_PACS_CONCURRENCY": "16", "CXRGATE_PACS_REQUESTS_PER_SECOND": "5000"}
_NO_AWS_FILES = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)


def measure(bench: Workbench) -> Iterator[Figure]:
    run(ROOT / "scripts" / "install_tools.sh", "orthanc", "weed")
    require((ROOT / ".tools" / "orthanc").exists(), "Orthanc comes from Debian's packages, which need apt-get.")
    paths = full_size_radiographs(bench)
    with bench.triton(_MODEL) as triton:
        scores = np.array(plain_loop(paths, _MODEL, triton))
        expected = scores[np.arange(_IMAGES) % len(paths)]

        cohort = make_cohort(bench, _MODEL, itertools.cycle(map(Path.read_bytes, paths)), _IMAGES)
        with serve_seaweedfs(bench.new_path("seaweedfs"), delay=_DELAY_SECONDS) as s3:
            url = s3.store("images", {path.name: path.read_bytes() for path in (cohort / "images").iterdir()})
            _require_delay(s3.client().list_buckets)
            yield from _beside_folder("PNGs from S3", cohort, triton, expected, url, s3.environment | _NO_AWS_FILES)

        for name, compressed in (("JPEG-LS", True), ("uncompressed", False)):
            cohort = _dicom_cohort(bench, paths, compressed)
            with serve_orthanc(bench.new_path("orthanc"), delay=_DELAY_SECONDS) as pacs:
                pacs.store(map(Path.read_bytes, (cohort / "images").iterdir()))
                _require_delay(functools.partial(pacs.call, "GET", "system"))
                work, environment = f"{name} DICOM from a PACS", pacs.environment | _PACS_LIMITS
                yield from _beside_folder(
                    work, cohort, triton, expected, pacs.url, environment, "--key", "AccessionNumber"
                )


def _require_delay(request: Callable[[], object]) -> None:
    require(min(timeit.repeat(request, number=1)) >= _DELAY_SECONDS, "the store answers without the delay.")


def _beside_folder(
    work: str, cohort: Path, triton: Server, expected: np.ndarray, url: str, environment: Mapping[str, str], *flags: str
) -> Iterator[Figure]:
    def rates(images: str | None) -> tuple[float, float]:
        """Images a second: from the first result to the last, and over the whole command."""
        for path in (cohort / "images").iterdir():
            path.read_bytes()  # or the folder would pay for the disk
        cost, scores = classify(cohort, _MODEL, triton, *flags, images=images, environment=environment)
        require(np.allclose(scores, expected, rtol=0, atol=1e-5), "the scores differ from the plain loop's.")
        span = "SELECT (count(*) - 1) / epoch(max(ended_at) - min(ended_at)) FROM stored_results"
        return query(cohort / "results.duckdb", span)[0][0], _IMAGES / cost.seconds

    def figure(title: str, remote: float, folder: float) -> Figure:
        return Figure(title, f"{remote:.0f}", f"folder {folder:.0f}", 100 * remote / folder, "%")

    def medians() -> np.ndarray:
        """In turns, since a shared machine's speed wanders."""
        return np.median([(rates(url), rates(None)) for _ in range(3)], axis=0).T

    calling, whole = medians()
    yield figure(f"{work}, {_DELAY_SECONDS * 1000:.0f} ms away: images a second", *calling)
    yield figure(f"the same, with start-up, look-ups and figures, on {_IMAGES:,} images", *whole)
    # Shows how much of the loss is the store's own CPU time. Both rates are lower, with fewer cores to decode.
    with leaving_a_core():
        calling, _ = medians()
    yield figure("the same without start-up, with cxrgate on one core fewer in both runs", *calling)


def _dicom_cohort(bench: Workbench, paths: list[Path], compressed: bool) -> Path:
    def files() -> Iterator[bytes]:
        pictures = [np.asarray(Image.open(path).convert("L")) for path in paths]
        encodings = [
            {"syntax": uid.JPEGLSLossless, "frames": [imagecodecs.jpegls_encode(pixels)]} if compressed else {}
            for pixels in pictures
        ]
        for number, (pixels, encoding) in enumerate(itertools.cycle(zip(pictures, encodings, strict=True))):
            yield radiograph(image_name(number), pixels, PatientID=f"p{number // IMAGES_A_PATIENT}", **encoding)

    return make_dicom_cohort(bench, _MODEL, files(), _IMAGES)
