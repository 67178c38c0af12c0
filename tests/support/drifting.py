"""Years of live scores, drawn from the NIH test set's real patients, who return as they really did."""

import csv
import gzip

import numpy as np

from cxrgate.monitor.alarms import watch
from cxrgate.monitor.cohort import Cohort, ScoredClass
from cxrgate.stats.classification import ClassScores
from cxrgate.tables.attributes import age_band


def _rows(path):
    with gzip.open(path, "rt") as file:
        return {row["Image Index"]: row for row in csv.DictReader(file)}


class Years:
    def __init__(self, folder):
        models = {name: _rows(folder / f"{name}.csv.gz") for name in ("chexnet", "fork-b")}
        entries = _rows(folder / "Data_Entry_2017_v2020.csv.gz")
        images = sorted(models["chexnet"])
        self.about = about = [entries[image] for image in images]
        columns = [name for name in models["chexnet"][images[0]] if name.startswith("prob_")]
        self.names = [name.removeprefix("prob_") for name in columns]
        self.scores = {
            name: np.array([[float(own[image][column]) for column in columns] for image in images])
            for name, own in models.items()
        }
        self.labels = np.array([[name in row["Finding Labels"].split("|") for name in self.names] for row in about])
        self.patients = np.unique([row["Patient ID"] for row in about], return_inverse=True)[1]
        self.groups = {
            "view": np.array([row["View Position"] for row in about]),
            "sex": np.array([row["Patient Gender"] for row in about]),
            "age": np.array([age_band(row["Patient Age"]) for row in about]),
        }
        # Each class is deployed at a sensitivity of 80%.
        self.thresholds = [np.quantile(self.scores["chexnet"][own, at], 0.2) for at, own in enumerate(self.labels.T)]

    def months(self, generator, stay):
        """0 for the reference, which is a third of the patients. Another's images are spread over `stay` months."""
        count = self.patients.max() + 1
        first, is_reference = generator.uniform(0, 12, count), generator.random(count) < 1 / 3
        months = (first[self.patients] + generator.uniform(0, stay, len(self.patients))).astype(int) % 12 + 1
        return np.where(is_reference[self.patients], 0, months)

    def alarms(self, months, *, swapped_from=13, labelled=True):
        scores = np.where(months[:, None] >= swapped_from, self.scores["fork-b"], self.scores["chexnet"])
        known = (months == 0) | labelled
        classes = [
            ScoredClass(name, ClassScores(self.labels[:, at], scores[:, at], self.thresholds[at]), known)
            for at, name in enumerate(self.names)
        ]
        cohort = Cohort(months > 0, months >= 0, self.patients, [], self.groups, months < 0, classes)
        periods = {f"{month:02}": np.flatnonzero(months == month) for month in range(1, 13)}
        return [row for row in watch(cohort, np.flatnonzero(months == 0), periods, 12) if row["alarm"]]
