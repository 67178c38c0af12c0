"""A small validation study with readers, whose 2x2 table is known: 32, 8, 20 and 100 at a threshold of 0.05."""

import numpy as np

from support.commands import cxrgate
from support.reporting import MARKUP

MODEL = 'Acme "CXR" </style> 2'
STUDY = {
    "title": "A test of triage",
    "intended_use": MARKUP,
    "reference_standard": "Two readers and an adjudicator",
    "sites": ["North", {"South": "a clinic"}],
    "ethics": None,
    "prevalence": {"pneumothorax": 0.1, "Effusion": 0.2},
}
POLICY = """
name: triage
require:
  - {metric: auroc, class: Pneumothorax, at_least: 0.6, method: obuchowski}
  - {metric: sensitivity, class: Pneumothorax, threshold: 0.05, at_least: 0.5}
  - {metric: deployment_npv, class: Pneumothorax, threshold: 0.05, prevalence: 0.02, at_least: 0.9}
  - {metric: sensitivity, class: Pneumothorax, no_worse_than_readers_by: 0.5}
  - {metric: mauroc, at_least: 0.5}
"""


def make_study(folder):
    """160 cases of 80 patients, gated on two policies of one name; and `other`, a run with no verdict."""
    db, n = folder / "study.duckdb", np.arange(160)
    truth = np.array([n < 40, n % 3 == 0, n == 70], int).T
    flagged = np.where(n < 40, n % 5 != 0, n % 6 == 0)
    # The lowest flagged score is the threshold itself, and none reaches the default of 0.5.
    pneumothorax = np.where(flagged, 0.05 + (159 - n) // 4 / 100 * (n != 1), 0.001 + (n * 7 % 40) / 1000)
    scores = np.array([pneumothorax, 0.3 + 0.3 * truth[:, 1] + (n % 7) / 20, (n * 13 % 160) / 160]).T
    classes = "Pneumothorax,Effusion,Hernia"

    labels = [f"image,patient,site,sex,age,reader,{classes}"]
    for at in n:
        case = f"zqcase{at},zqpatient{at // 2},{['north', 'south'][at // 2 % 2]},{'FM'[at // 4 % 2]},{20 + at // 4}"
        reads = {"A": truth[at], "B": truth[at] ^ [at % 16 == 0, 0, 0]}
        if at % 16 == 0:
            reads["adjudicator"] = truth[at]
        labels += [f"{case},{reader},{','.join(map(str, read))}" for reader, read in reads.items()]
    reads = [
        f"zqcase{at},{reader},{truth[at, 0] ^ (at % every == 1)}"
        for reader, every in {"Dr <Ames>": 4, "Dr Bose": 8, "Dr Cruz": 10}.items()
        for at in n
    ]
    files = {
        "labels.csv": labels,
        "model.csv": [f"image,{classes}", *(f"zqcase{at},{','.join(map(str, scores[at]))}" for at in n)],
        "reads.csv": ["image,reader,Pneumothorax", *reads],
        "first.yaml": ["name: triage", "require: [{metric: auroc, class: Hernia, at_least: 0.5}]"],
        "policy.yaml": [POLICY],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines))
    imported = ("import", "classify", folder / "labels.csv", folder / "model.csv", "--db", db)
    cxrgate(*imported, "--name", "candidate", "--model", MODEL, status=0)
    cxrgate(*imported, "--name", "other", "--classes", "Effusion", status=0)
    cxrgate("readers", "candidate", folder / "reads.csv", "--db", db, status=0)
    cxrgate("gate", folder / "first.yaml", "candidate", "--db", db, status=3)
    cxrgate("gate", folder / "policy.yaml", "candidate", "--db", db, status=3)
    return db
