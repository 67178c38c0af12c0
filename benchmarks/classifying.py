"""Made-up label files of any length, and `cxrgate run classify` on them."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from tritonclient.grpc import InferenceServerClient, InferInput

from benchmarks.figures import require
from benchmarks.processes import CXRGATE, Cost, Server, run
from benchmarks.workbench import IN_FLIGHT, Workbench, query

IMAGES_A_PATIENT = 3


def full_size_radiographs(bench: Workbench) -> list[Path]:
    def side(path: Path) -> int:
        with Image.open(path) as image:
            return image.width

    return [path for path in sorted(bench.radiographs.iterdir()) if side(path) == 1024]


def image_name(number: int) -> str:
    return f"{number:06}.png"


def write_table(path: Path, columns: Sequence[str], rows: Sequence[Sequence[object]], *, patients: bool) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", *["patient"] * patients, *columns])
        for number, row in enumerate(rows):
            writer.writerow([image_name(number), *[f"p{number // IMAGES_A_PATIENT}"] * patients, *row])


def make_cohort(bench: Workbench, model: Path, files: Iterable[bytes], size: int) -> Path:
    """A folder with images/, and labels.csv for the model's classes."""
    folder = bench.new_path("cohort")
    (folder / "images").mkdir(parents=True)
    for number, file in zip(range(size), files, strict=False):
        (folder / "images" / image_name(number)).write_bytes(file)
    classes = (model / "labels.txt").read_text().splitlines()
    labels = np.random.default_rng(0).random((size, len(classes))) < np.geomspace(0.35, 0.0005, len(classes))
    write_table(folder / "labels.csv", classes, labels.astype(int).tolist(), patients=True)
    return folder


def make_dicom_cohort(bench: Workbench, model: Path, files: Iterable[bytes], size: int) -> Path:
    """A study for each image, which the label file names by its accession number."""
    cohort = make_cohort(bench, model, files, size)
    for path in list((cohort / "images").iterdir()):
        path.rename(path.with_suffix(".dcm"))
    labels = cohort / "labels.csv"
    labels.write_text(labels.read_text().replace("image", "AccessionNumber", 1))
    return cohort


def classify(
    cohort: Path,
    model: Path,
    triton: Server,
    *flags: object,
    images: str | None = None,
    environment: Mapping[str, str] | None = None,
    gateway: Server | None = None,
    in_flight: int = IN_FLIGHT,
) -> tuple[Cost, np.ndarray]:
    """The cost of a whole command, and its scores: a row an image, and a column a class. It leaves results.duckdb."""
    db = cohort / "results.duckdb"
    db.unlink(missing_ok=True)
    way = ("--gateway", gateway.address) if gateway else ("--endpoint", f"triton://{triton.address}")
    cost = run(
        *CXRGATE, "run", "classify", cohort / "labels.csv", "--images", images or cohort / "images",
        "--model", model.name, *way, "--concurrency", in_flight,
        "--name", "classify", "--db", db, *flags, environment=environment,
    )  # fmt: skip
    rows = query(db, "SELECT list(score ORDER BY class) FROM scores GROUP BY case_id ORDER BY case_id")
    scores = np.array([row for (row,) in rows], float)
    whole = len(scores) == sum(1 for _ in (cohort / "images").iterdir()) and np.isfinite(scores).all()
    require(whole, "some images have no score.")
    return cost, scores


def plain_loop(paths: list[Path], model: Path, triton: Server) -> list[np.ndarray]:
    scores = []
    with InferenceServerClient(triton.address) as client:
        for path in paths:
            with Image.open(path) as image:
                pixels = np.asarray(image.convert("L").resize((128, 128), Image.Resampling.BILINEAR), np.float32)
            tensor = InferInput("image", [1, 1, 128, 128], "FP32")
            tensor.set_data_from_numpy(pixels[None, None] / 255)
            scores.append(client.infer(model.name, [tensor]).as_numpy("scores")[0])
    return scores
