"""How often each method's lower end for an AUROC lies above the truth, so that a rule at the truth would pass.

`python tests/support/false_passes.py 1000` prints the table in docs/methods.md.
"""

import sys

import numpy as np
from simulation import Population

from cxrgate.stats.classification import bootstrap
from cxrgate.stats.formulas import Observations, by_formula
from cxrgate.stats.methods import FOR_AUROC, choosing

POPULATIONS = {
    "10 of 100, AUROC 0.95": Population(10, 90, 0.95),
    "30 of 200, AUROC 0.95": Population(30, 170, 0.95),
    "30 of 200, AUROC 0.95 but a tenth invisible": Population(30, 170, 0.95, missed=0.1),
    "30 of 100 patients, 4 images each, AUROC 0.85": Population(30, 70, 0.85, images=4),
    "150 of 400, AUROC 0.85": Population(150, 250, 0.85),
}


def lower_ends(population, generator):
    sample, _, patients = population.draw(generator)
    auroc = bootstrap([sample], patients)[0]["auroc"]
    with choosing("percentile"):
        percentile = auroc.interval()
    data = Observations(sample.scores, patients, sample.positive)
    return [each.low for each in (auroc.interval(), *(by_formula(m, data).interval for m in FOR_AUROC), percentile)]


if __name__ == "__main__":
    print("| positives | default | " + " | ".join(FOR_AUROC) + " | percentile |\n" + "| --- " * 6 + "|")
    for title, population in POPULATIONS.items():
        generator = np.random.default_rng(1)
        ends = np.array([lower_ends(population, generator) for _ in range(int(sys.argv[1]))])
        shares = (ends > population.truth()["auroc"]).mean(axis=0)
        print(f"| {title} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)
