"""Importing 100 marks on each of 18,000 images, with intervals, in evaluations by pycocotools."""

import json
import statistics
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.figures import Figure, require
from benchmarks.marking import CLASSES, MARKS_AN_IMAGE, SIDE, MadeUpMarks
from benchmarks.processes import CXRGATE, run
from benchmarks.workbench import PEERS, Workbench, query, query_seconds

IMAGES = 18_000


def measure(bench: Workbench) -> Iterator[Figure]:
    made_up = MadeUpMarks(bench.new_path("marks"), IMAGES)
    out = bench.new_path("ap50.json")
    peer = run(sys.executable, PEERS / "coco_evaluation.py", *made_up.documents, out)
    expected = json.loads(out.read_text())

    def figure(work: str, seconds: float, peak_mb: float | None = None) -> Figure:
        ours = f"{seconds:.2f} s" + (f"; peak {peak_mb:.0f} MB" if peak_mb else "")
        theirs = f"pycocotools {peer.seconds:.1f} s; peak {peer.peak_mb:.0f} MB"
        return Figure(work, ours, theirs, seconds / peer.seconds, " evaluations")

    for layout, files in ("COCO's JSON", made_up.documents), ("CSV", made_up.tables):
        db = bench.new_path("results.duckdb")
        cost = run(*CXRGATE, "import", "detect", *files, "--image-size", SIDE, "--name", "big", "--db", db)
        found = query(db, "SELECT ap50, ap50_low, ap50_high FROM froc_metrics ORDER BY class")
        require(np.allclose([row[0] for row in found], expected, rtol=0, atol=1e-9), "AP50 differs from pycocotools'.")
        require(all(low < value < high for value, low, high in found), "an AP50 lies outside its interval.")
        work = f"import {IMAGES:,} × {MARKS_AN_IMAGE} marks of {CLASSES} classes from {layout}"
        yield figure(work, cost.seconds, cost.peak_mb)

    seconds = statistics.median(query_seconds(db, "metrics", "big") for _ in range(3))
    yield figure("`metrics` on that run, in plain DuckDB", seconds)
    policy = bench.new_path("policy.yaml")
    policy.write_text(json.dumps({"require": [{"metric": name, "at_least": 0.05} for name in ("ap50", "cpm")]}))
    cost = run(*CXRGATE, "gate", policy, "big", "--db", db)
    ((value,),) = query(db, "SELECT value FROM verdict_rules WHERE metric = 'ap50'")
    require(np.isclose(value, np.mean(expected)), "the gate judged another AP50.")
    yield figure("a gate on that run's AP50 and CPM", cost.seconds, cost.peak_mb)
