"""The peak memory of importing, gating and reporting 145,000 × 36 scores, and half as many."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.rows.imports import CLASSES, IMAGES, MadeUpScores
from benchmarks.workbench import Workbench


def measure(bench: Workbench) -> Iterator[Figure]:
    for images in (IMAGES, IMAGES // 2):
        scores = MadeUpScores(bench, images)
        for name, command in (("import", scores.import_), ("gate on mAP", scores.gate), ("report", scores.report)):
            cost = command()
            times = f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU"
            yield Figure(f"peak memory, {name}, {images:,} × {CLASSES} scores", times, "", cost.peak_mb, " MB")
