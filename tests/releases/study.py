"""A synthetic study: its files, and the commands with which a release fills its two databases."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from releases.models import CHAT, CLASSES, SIDE, TRITON
from support.bundles import Bundle


def _step(command, status=0, **faults):
    return {"command": command, "status": status, "faults": faults}


def _chat(model):
    return f"--endpoint {CHAT} --model {model} --concurrency 1"


_CLASSIFY = "run classify labels.csv --images images --classes classes.csv"
# Each takes its default name, which a later version must arrive at too. The keys stand for those names below.
RUNS = {
    "chexpercept": _step(f"run chexpercept perception {_chat('reader')} --tag domain=medical"),
    "chexpercept_import": _step("import chexpercept perception all_results.json"),
    "chexpercept_unfinished": _step(f"run chexpercept perception {_chat('stopped')} --oracle explicit", 3, quota=11),
    "classify": _step(f"{_CLASSIFY} {_chat('first')}"),
    "classify_registered": _step(f"{_CLASSIFY} {_chat('second')} --policy pass.yaml"),
    "classify_mrn_unfinished": _step(f"run classify labels-mrn.csv --images images {_chat('mrn')}", 3, quota=60),
    "classify_import": _step("import classify labels.csv whole.csv --exclude exclude.csv"),
    "classify_by_study": _step("import classify labels.csv studies.csv --by-study"),
    "classify_outnumbered": _step("import classify labels-all-splits.csv split.csv"),
    "classify_few_unpredicted": _step("import classify labels.csv most.csv"),
    "segment": _step(f"run segment segment.csv --endpoint {TRITON} --model outliner --home north"),
    "segment_import_failed": _step("import segment segment.csv outlines", 3),
    "questions": _step(f"run questions questions.jsonl {_chat('reader')}"),
    "questions_failed": _step(f"run questions questions.jsonl {_chat('flaky')}", 3, rejects=[2, 7]),
}
PREPARATIONS = [
    "thresholds {classify} --threshold 0.4 --threshold Nodule=0.45 --prevalence 0.05",
    "audit {chexpercept} --probes blank --sample 4 --no-leakage",
    "audit {classify_registered} --probes blank --sample 12 --train train.txt",
]
COMPARISONS = [("classify", "classify_registered"), ("chexpercept", "chexpercept_import")]
# The policy, the run and the baseline.
GATES = [
    ("pass.yaml", "classify_registered", None),
    ("fail.yaml", "classify_import", None),
    ("pass.yaml", "classify_outnumbered", None),
    ("classify.yaml", "classify_registered", "classify"),
    ("chexpercept.yaml", "chexpercept", None),
    ("segment.yaml", "segment", None),
]
OWN_VIEW = "CREATE VIEW my_aurocs AS SELECT run, class, auroc FROM class_metrics"
# Made while an analyst holds the second database, so that they stay in its journals.
JOURNALLED = ["chexpercept", "classify_import", "segment", "questions_failed"]


def write_inputs(folder):
    shutil.copytree(Path(__file__).with_name("samples"), folder, dirs_exist_ok=True)
    random = np.random.default_rng(0)
    _classification(folder, random)
    _segmentation(folder, random)
    _perception(folder)
    kinds = [
        {"question": "Is there an effusion?", "answer": "yes"},
        {"question": "Which side?", "options": ["Left", "Right", "Both"], "answer": "B"},
        {"question": "Which devices?", "options": ["Pacemaker", "Drain", "Line"], "answer": [1, 3]},
        {"turns": [{"question": "Is there a nodule?", "answer": True}, {"question": "How many?", "answer": 2}]},
    ]
    lines = [{"image": f"images/{at:03}.png", "view": ("PA", "AP")[at % 2], **kinds[at % 4]} for at in range(12)]
    (folder / "questions.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def _classification(folder, random):
    """Each patient has one study of two images. Only the first 60 images exist; the rest are another split."""
    labels, scores = [], []
    for at in range(160):
        patient = at // 2
        truth = [patient % 2, patient // 2 % 2, int(patient % 3 == 0)]
        about = [f"P{patient:03}", f"S{patient:03}", ("north", "south")[patient // 4 % 2], "FM"[patient // 3 % 2]]
        labels.append([f"{at:03}.png", *about, ("PA", "AP")[at % 2], *truth])
        scores.append([f"{at:03}.png", *np.clip(random.normal(0.3 + 0.4 * np.array(truth), 0.13), 0, 1).round(3)])
        if at < 60:
            bands = np.repeat(90 + 60 * np.array(truth), SIDE // len(CLASSES))[:, None]
            _save(
                folder / "images" / f"{at:03}.png", bands + np.kron(random.integers(-30, 30, (6, 6)), np.ones((4, 4)))
            )
    labels[5][-1] = ""
    header = ["image", "patient", "study", "site", "sex", "view", *CLASSES]
    _table(folder / "labels.csv", header, labels[:60])
    _table(folder / "labels-all-splits.csv", header, labels)
    _table(folder / "labels-mrn.csv", ["image", "MRN", *header[3:]], [row[:2] + row[3:] for row in labels[:48]])
    for name, rows in {
        "whole": scores[:60],
        "split": scores[:60],
        "studies": scores[1:60],
        "most": scores[3:60],
    }.items():
        _table(folder / f"{name}.csv", ["image", *CLASSES], rows)
    _table(folder / "classes.csv", ["class", "seen"], zip(CLASSES, ("seen", "seen", "unseen"), strict=True))
    _table(folder / "exclude.csv", ["case_id", "reason"], [["007.png", "wrong patient"]])
    (folder / "train.txt").write_text("003.png\n900.png\n")


def _segmentation(folder, random):
    def box(left):
        mask = np.zeros((SIDE, SIDE))
        mask[6:18, left : left + 10] = 1
        return mask

    rows = []
    for at in range(24):
        name, left = f"{at:03}.png", int(random.integers(3, 10))
        _save(folder / "scans" / name, 40 + at + 160 * box(left + int(random.integers(-2, 3))))
        _save(folder / "masks" / name, 255 * box(left) * (at != 4))
        if at != 9:
            _save(folder / "outlines" / name, 255 * box(left + at % 4) * (at not in (4, 6)))
        rows.append([f"scans/{name}", f"masks/{name}", ("north", "south")[at % 2], f"P{at:03}"])
    _table(folder / "segment.csv", ["image", "mask", "site", "patient"], rows)


def _perception(folder):
    (folder / "perception").mkdir()
    bundle = Bundle(folder / "perception", lesions=("effusion", "cardiomegaly"))
    for case in bundle.cases.values():
        if "initial_context" in case.get("contour_qa", ()):
            case["contour_qa"]["initial_context"] = ""
    bundle.save()

    def questions(node):
        if isinstance(node, dict):
            yield from [node["question"]] if "question" in node else (q for v in node.values() for q in questions(v))

    results = {
        key: {"chat_history": [[text, [], "Answer: 1", "Answer: 1"] for text in questions(case)]}
        for key, case in bundle.cases.items()
    }
    (folder / "all_results.json").write_text(json.dumps(results))


def _save(path, pixels):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(path)


def _table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
