"""The peak memory of importing, gating and reporting 145,000 × 36 scores, with subgroups and without."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.rows.imports import CLASSES, IMAGES, SITES, MadeUpScores
from benchmarks.workbench import Workbench


def measure(bench: Workbench) -> Iterator[Figure]:
    for groups in ("", f", by {SITES} sites and by sex"):
        scores = MadeUpScores(bench, IMAGES, grouped=bool(groups))
        for name, command in (("import", scores.import_), ("gate on mAP", scores.gate), ("report", scores.report)):
            cost = command()
            times = f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU"
            yield Figure(f"peak memory, {name}, {IMAGES:,} × {CLASSES} scores{groups}", times, "", cost.peak_mb, " MB")
