"""Importing 145,000 × 36 scores and gating on mAP, in passes of scikit-learn's AP and AUROC."""

import json
import statistics
import time
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.classifying import write_table
from benchmarks.figures import Figure, require
from benchmarks.processes import CXRGATE, run
from benchmarks.workbench import Workbench, query

_IMAGES, _CLASSES = 145_000, 36


def measure(bench: Workbench) -> Iterator[Figure]:
    dice = np.random.default_rng(0)
    prevalence = np.geomspace(0.35, 0.0005, _CLASSES)
    labels = dice.random((_IMAGES, _CLASSES)) < prevalence
    logits = dice.normal(size=labels.shape) + 1.3 * labels + np.log(prevalence)
    scores = np.round(1 / (1 + np.exp(-logits)), 8)
    classes = [f"Finding {number:02}" for number in range(_CLASSES)]
    truth, predictions, policy, db = map(bench.new_path, ("labels.csv", "scores.csv", "policy.yaml", "results.duckdb"))
    write_table(truth, classes, labels.astype(int).tolist(), patients=True)
    write_table(predictions, classes, scores.tolist(), patients=False)
    policy.write_text(json.dumps({"require": [{"metric": "map", "at_least": 0.05}]}))

    passes = []
    for _ in range(3):
        started = time.monotonic()
        expected = [
            (average_precision_score(its_labels, its_scores), roc_auc_score(its_labels, its_scores))
            for its_labels, its_scores in zip(labels.T, scores.T, strict=True)
        ]
        passes.append(time.monotonic() - started)
    importing = run(*CXRGATE, "import", "classify", truth, predictions, "--name", "big", "--db", db)
    gating = run(*CXRGATE, "gate", policy, "big", "--db", db)

    found = query(db, "SELECT ap, auroc FROM class_metrics ORDER BY class")
    require(np.allclose(found, expected, rtol=0, atol=1e-9), "AP or AUROC differs from scikit-learn's.")
    ((value, low, high),) = query(db, "SELECT value, low, high FROM verdict_rules")
    require(low < value < high and np.isclose(value, np.mean(expected, axis=0)[0]), "the gate judged another mAP.")
    one_pass = statistics.median(passes)
    yield Figure(
        f"import {_IMAGES:,} × {_CLASSES} scores, then gate on mAP",
        f"{importing.seconds:.1f} s + {gating.seconds:.1f} s; peak {max(importing.peak_mb, gating.peak_mb):.0f} MB",
        f"scikit-learn {one_pass:.2f} s a pass",
        (importing.seconds + gating.seconds) / one_pass,
        " passes",
        must=25,
        aim=8,
        lower_is_better=True,
    )
