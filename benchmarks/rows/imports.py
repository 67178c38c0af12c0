"""Importing 145,000 × 36 scores and gating on mAP, in passes of scikit-learn's AP and AUROC."""

import json
import statistics
import time
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.classifying import IMAGES_A_PATIENT, write_table
from benchmarks.figures import Figure, require
from benchmarks.processes import CXRGATE, Cost, run
from benchmarks.workbench import Workbench, query, query_seconds

IMAGES, CLASSES, SITES = 145_000, 36, 12


class MadeUpScores:
    """Labels and scores for 36 classes, their two files, and a policy on mAP."""

    def __init__(self, bench: Workbench, images: int, *, grouped: bool = False) -> None:
        generator = np.random.default_rng(0)
        prevalence = np.geomspace(0.35, 0.0005, CLASSES)
        self.labels = generator.random((images, CLASSES)) < prevalence
        logits = generator.normal(size=self.labels.shape) + 1.3 * self.labels + np.log(prevalence)
        self.scores = np.round(1 / (1 + np.exp(-logits)), 8)
        classes = [f"Finding {number:02}" for number in range(CLASSES)]
        names = ("labels.csv", "scores.csv", "policy.yaml", "results.duckdb")
        self._truth, self._predictions, self._policy, self.db = map(bench.new_path, names)
        columns, rows = classes, self.labels.astype(int).tolist()
        if grouped:
            columns = [*classes, "site", "sex"]
            for number, row in enumerate(rows):
                patient = number // IMAGES_A_PATIENT
                row += f"site {patient % SITES}", "FM"[patient // SITES % 2]
        write_table(self._truth, columns, rows, patients=True)
        write_table(self._predictions, classes, self.scores.tolist(), patients=False)
        self._policy.write_text(json.dumps({"require": [{"metric": "map", "at_least": 0.05}]}))

    def import_(self) -> Cost:
        return run(*CXRGATE, "import", "classify", self._truth, self._predictions, "--name", "big", "--db", self.db)

    def gate(self) -> Cost:
        return run(*CXRGATE, "gate", self._policy, "big", "--db", self.db)

    def report(self) -> Cost:
        return run(*CXRGATE, "report", "big", "--db", self.db, "--out", self.db.with_suffix(".html"))


def measure(bench: Workbench) -> Iterator[Figure]:
    made_up = MadeUpScores(bench, IMAGES)
    labels, scores, db = made_up.labels, made_up.scores, made_up.db

    def measured_pass() -> list[tuple[float, float]]:
        started = time.monotonic()
        figures = [
            (average_precision_score(its_labels, its_scores), roc_auc_score(its_labels, its_scores))
            for its_labels, its_scores in zip(labels.T, scores.T, strict=True)
        ]
        passes.append(time.monotonic() - started)
        return figures

    # Passes come before and after, since a shared machine's speed wanders.
    passes: list[float] = []
    expected, _ = measured_pass(), measured_pass()
    importing, gating = made_up.import_(), made_up.gate()
    for _ in range(3):
        measured_pass()

    found = query(db, "SELECT ap, auroc FROM class_metrics ORDER BY class")
    require(np.allclose(found, expected, rtol=0, atol=1e-9), "AP or AUROC differs from scikit-learn's.")
    ((value, low, high),) = query(db, "SELECT value, low, high FROM verdict_rules")
    require(low < value < high and np.isclose(value, np.mean(expected, axis=0)[0]), "the gate judged another mAP.")
    one_pass = statistics.median(passes)
    yield Figure(
        f"import {IMAGES:,} × {CLASSES} scores, then gate on mAP",
        f"{importing.seconds:.1f} s + {gating.seconds:.1f} s; peak {max(importing.peak_mb, gating.peak_mb):.0f} MB",
        f"scikit-learn {one_pass:.2f} s a pass",
        (importing.seconds + gating.seconds) / one_pass,
        " passes",
    )
    for view in "class_metrics", "metrics":
        seconds = statistics.median(query_seconds(db, view, "big") for _ in range(3))
        yield Figure(
            f"`{view}` on that run, in plain DuckDB", f"{seconds:.2f} s", "the same", seconds / one_pass, " passes"
        )
    seconds = statistics.median(made_up.gate().seconds for _ in range(3))
    yield Figure("a second gate on that run", f"{seconds:.1f} s", "the same", seconds / one_pass, " passes")
