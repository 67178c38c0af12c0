"""Runs written straight into a database in memory, for tests of what is computed from them."""

import tempfile
from pathlib import Path

import duckdb
import numpy as np

from cxrgate.stats.differences import Pairing
from cxrgate.stats.intervals import compute_intervals, read_results
from cxrgate.store import Journal, loader, schema


def empty_database():
    connection = duckdb.connect(config={"threads": 1})
    schema.install(connection, Path("memory"))
    return connection


def store(connection, run, rows):
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(Path(folder), run)
        journal.write(rows)
        journal.close()
        with journal.path.open("rb") as file:
            loader.load(connection, [file])


def noisy_scores(labels, separation, seed=0):
    noise = np.random.default_rng(seed).normal(size=np.shape(labels))
    return 1 / (1 + np.exp(1 - separation * np.nan_to_num(labels) - noise))


def add_run(connection, run, task, cases, tables, failed=(), with_intervals=True, **columns):
    """`cases` are rows of stored_cases; `failed` holds the places of those that failed."""
    subgroups = {name for case in cases for name in case.get("attributes", {})}
    row = {
        "listed": None if "unpredicted" in columns else len(cases) + len(tables.get("stored_left_out", ())),
        **{"family": run, "task": task, "model": run, "origin": "import", "data_sha256": "", "unpredicted": 0},
        **{"settings": {}, "model_settings": {}, "assumed": [], "notes": [], "tags": {}, "recipe": {}, "software": {}},
        "total_cases": len(cases),
        "subgroups": sorted(subgroups | {"site" for case in cases if case.get("site")}),
        "started_at": "2026-01-01T00:00:00",
        "finished_at": "2026-01-01T00:01:00",
    }
    lost = {cases[place]["case_id"] for place in failed}
    rows = {name: [each for each in rows if each.get("case_id") not in lost] for name, rows in tables.items()}
    rows["stored_runs"] = [row | columns]
    rows["stored_cases"] = [{"attributes": {}, "images": [], **case} for case in cases]
    rows["stored_results"] = [{"case_id": c["case_id"], "completed": c["case_id"] not in lost} for c in cases]
    store(connection, run, rows)
    if with_intervals:
        store(connection, run, {"stored_intervals": compute_intervals(read_results(connection, run))})


def add_classification(connection, run, labels, scores, *, classes=None, facts=None, order=None, **options):
    """Labels and scores are cases by classes, with NaN for unknown. `facts` gives more columns for a case's place."""
    labels, scores = np.asarray(labels, float), np.asarray(scores, float)
    classes = classes or [{"class": name} for name in "ABCDEFGH"[: labels.shape[1]]]
    specs = [
        {"threshold": 0.5, "position": None if "not_evaluated" in spec else place} | spec
        for place, spec in enumerate(classes, 1)
    ]
    places = range(len(labels)) if order is None else order
    cases = [
        {"case_id": f"case-{at:05}", "labels": [None if np.isnan(label) else int(label) for label in labels[at]]}
        | (facts(at) if facts else {})
        for at in places
    ]
    predictions = [{"case_id": f"case-{at:05}", "scores": scores[at].tolist()} for at in places]
    add_run(connection, run, "classify", cases, {"stored_classes": specs, "stored_predictions": predictions}, **options)


def add_conversations(connection, run, right, *, latency_ms=100, truth="same", **options):
    """A CheXpercept run in which each case is asked to detect a lesion and judge its outline."""
    cases, questions, responses = [], [], []
    for at, answers in enumerate(right):
        attributes = {"path": "revision_free", "lesion": ["edema", "effusion"][at % 2]}
        cases.append({"case_id": f"case-{at:05}", "attributes": attributes, "truth_sha256": truth})
        for turn, (step, is_right) in enumerate(zip(("detection", "contour_evaluation"), answers, strict=True), 1):
            key = {"case_id": cases[-1]["case_id"], "step": step}
            asked = {"turn": turn, "question": "?", "images": [], "options": ["Yes", "No"], "truth": [1]}
            questions.append(key | asked | {"accepted": [], "multiple": False, "letters": False})
            responses.append(key | {"finish": "answered", "careful": [1 if is_right else 2], "latency_ms": latency_ms})
    options.setdefault("settings", {"parser": "careful", "oracle": "implicit"})
    add_run(
        connection, run, "chexpercept", cases, {"stored_questions": questions, "stored_responses": responses}, **options
    )


def paired_differences(connection, baseline, candidate, by=()):
    pairing = Pairing(connection, baseline, candidate)
    return pairing.differences(pairing.keys(by))
