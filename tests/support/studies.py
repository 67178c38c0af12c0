"""Label and predictions files of one class, made from arrays, and their verdicts through the command line."""

import csv
import json

import numpy as np

from cxrgate.decide.gate import decide
from cxrgate.decide.policy import load_policy
from cxrgate.store import Store
from support.commands import cxrgate, query

SENSITIVITY = "{metric: sensitivity, class: Mass, threshold: 0.5, at_least: 0.8}"


class Study:
    def __init__(self, folder):
        self.folder, self.db = folder, folder / "results.duckdb"

    def table(self, name, **columns):
        with (self.folder / name).open("w", newline="") as file:
            cells = (["" if cell != cell else cell for cell in column] for column in columns.values())
            csv.writer(file).writerows([list(columns), *zip(*cells, strict=True)])
        return self.folder / name

    def policy(self, *rules, top=""):
        (self.folder / "policy.yaml").write_text(f"{top}\nrequire: [{', '.join(rules)}]")
        return self.folder / "policy.yaml"

    def command(self, *arguments, status=0):
        return cxrgate(*arguments, "--db", self.db, status=status)

    def import_(self, run, labels, scores, *options, withheld=(), prefix="i", status=0, **columns):
        """A NaN is a blank. Each image has its own patient, unless `columns` says otherwise."""
        ids = np.array([f"{prefix}{at}.png" for at in range(len(labels))])
        kept = np.setdiff1d(np.arange(len(ids)), withheld)
        columns = {"patient": [f"{prefix}p{at}" for at in range(len(ids))]} | columns
        truth = self.table("labels.csv", image=ids, Mass=labels, **{k: v for k, v in columns.items() if v is not None})
        predictions = self.table("scores.csv", image=ids[kept], Mass=np.asarray(scores)[kept])
        return self.command("import", "classify", truth, predictions, "--name", run, *options, status=status)

    def gate(self, run, *rules, top="", baseline=None):
        """The rows of the verdict."""
        options = ["--baseline", baseline] if baseline else []
        ran = self.command("gate", self.policy(*rules, top=top), run, "--format", "json", *options, status=None)
        assert ran.status in (0, 1, 3), ran.err
        rows = json.loads(ran.out)
        assert ran.status == {"pass": 0, "fail": 1, "inconclusive": 3}[rows[0]["verdict"]]
        return rows

    def result(self, run, *rules, top="", baseline=None):
        """Quicker than `gate`, since nothing is stored."""
        with Store(self.db).reading() as connection:
            return decide(connection, load_policy(self.policy(*rules, top=top)), run, baseline).result

    def sql(self, text, *parameters):
        return query(self.db, text, *parameters)


def misses(positives=100, missed=40, negatives=300):
    """Labels and scores of a model whose first `missed` positives score low."""
    labels = np.r_[np.ones(positives), np.zeros(negatives)]
    jitter = np.random.default_rng(0).uniform(-0.09, 0.09, len(labels))
    return labels, np.where((labels == 1) & (np.arange(len(labels)) >= missed), 0.9, 0.1) + jitter
