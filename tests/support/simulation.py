"""Populations whose true figures are known, to count how often an interval holds them.

`python tests/support/simulation.py` prints the table in docs/metrics.md.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from sklearn.metrics import average_precision_score, roc_auc_score

from cxrgate.stats.classification import MEANS, ClassScores, bootstrap, threshold_intervals
from cxrgate.stats.estimate import difference, mean_of


@dataclass(frozen=True)
class Population:
    """Binormal evidence, turned into scores that are calibrated unless `overconfidence` or `missed` is set."""

    positives: int
    negatives: int
    auroc: float
    images: int = 1
    classes: int = 1
    missed: float = 0.0
    overconfidence: float = 0.0

    def draw(self, generator, scale=1):
        """A class's scores, those of a second model that is blind to a tenth of the positives, and the patients."""
        people = (self.positives + self.negatives) * scale
        patients = np.repeat(np.arange(people), self.images)
        ill = generator.permutation(people) < self.positives * scale
        visible = ill & (generator.random(people) >= self.missed)
        noise = 0.7**0.5 * generator.normal(size=people)[patients] + 0.3**0.5 * generator.normal(size=len(patients))
        shift = 2**0.5 * special.ndtri(self.auroc)
        offset = np.log(self.positives / self.negatives) - shift**2 / 2 + self.overconfidence
        models = [
            ClassScores(ill[patients], special.expit(shift * (noise + shift * seen[patients]) + offset))
            for seen in (visible, visible & (generator.random(people) >= 0.1))
        ]
        return *models, patients

    def truth(self):
        scale = 1_000_000 // ((self.positives + self.negatives) * self.images)
        first, second, _ = self.draw(np.random.default_rng(0), scale)
        figures, worse = _exact(first), _exact(second)
        if not (self.missed or self.overconfidence):
            figures["ece"] = 0.0
        return figures | {f"{name} difference": worse[name] - figures[name] for name in ("auroc", "ap", "sensitivity")}

    def coverage(self, trials, replicates=1000):
        """For each figure, or its mean over the classes, the share of samples whose interval holds the truth."""
        truth, generator, held = self.truth(), np.random.default_rng(1), {}
        for _ in range(trials):
            for name, interval in self._intervals(generator, replicates).items():
                if name in truth:
                    held.setdefault(name, []).append(interval.low <= truth[name] <= interval.high)
        return {name: float(np.mean(hits)) for name, hits in held.items()}

    def _intervals(self, generator, replicates):
        firsts, seconds, patients = zip(*(self.draw(generator) for _ in range(self.classes)), strict=True)
        estimates = bootstrap(firsts + seconds, patients[0], replicates)
        before, after = estimates[: self.classes], estimates[self.classes :]
        found = {name: mean_of([each[name] for each in before]).interval() for name in MEANS.values()}
        for name in ("auroc", "ap", "sensitivity"):
            pairs = zip(before, after, strict=True)
            changes = [difference(a[name], b[name], proportion=name == "sensitivity") for a, b in pairs]
            found[f"{name} difference"] = mean_of(changes).interval()
        if self.classes == 1:
            found |= {"brier": before[0]["brier"].interval()} | threshold_intervals(firsts[0], patients[0])
        return found


def _exact(sample):
    positive, scores, called = sample.positive, sample.scores, sample.called
    bins = np.ceil(scores * 15).astype(int)
    return {
        "auroc": roc_auc_score(positive, scores),
        "ap": average_precision_score(positive, scores),
        "f1": 2 * (positive & called).sum() / (positive.sum() + called.sum()),
        "ece": np.abs(np.bincount(bins, scores - positive)).sum() / len(scores),
        "brier": np.mean((scores - positive) ** 2),
        "sensitivity": called[positive].mean(),
    }


POPULATIONS = {
    "10 of 300, AUROC 0.98": Population(10, 290, 0.98),
    "10 of 300, AUROC 0.80": Population(10, 290, 0.80),
    "10 of 300, AUROC 0.98 but a fifth invisible": Population(10, 290, 0.98, missed=0.2),
    "10 of 100 patients, 4 images each, AUROC 0.90": Population(10, 90, 0.90, images=4),
    "40 of 1,000, AUROC 0.90, overconfident": Population(40, 960, 0.90, overconfidence=1.0),
    "300 of 1,000, AUROC 0.85": Population(300, 700, 0.85),
    "mean of 12 classes, each 10 of 500, AUROC 0.85": Population(10, 490, 0.85, classes=12),
}

if __name__ == "__main__":
    import sys

    columns = [*MEANS.values(), "brier", "sensitivity", "auroc difference", "ap difference", "sensitivity difference"]
    print("| positives | " + " | ".join(columns) + " |\n" + "| --- " * (len(columns) + 1) + "|")
    for title, population in POPULATIONS.items():
        shares = population.coverage(int(sys.argv[1]) if sys.argv[1:] else 1000)
        cells = [f"{shares[name]:.1%}" if name in shares else "" for name in columns]
        print(f"| {title} | " + " | ".join(cells) + " |", flush=True)
