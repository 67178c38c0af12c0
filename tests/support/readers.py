"""A made-up reader study: one class, a model's scores, and readers of differing skill."""

import numpy as np


def study(rng, positives=40, negatives=80, readers=5, model=2.0, skill=2.0, spread=0.3, cut=1.3):
    """Everyone shares half of each case's difficulty. Gives the truth, the scores and each reader's calls."""
    truth = np.arange(positives + negatives) < positives
    difficulty = rng.normal(size=len(truth))

    def evidence(separation):
        return separation * truth + (difficulty + rng.normal(size=len(truth))) / np.sqrt(2)

    reads = [
        (evidence(skill + spread * rng.normal()) > cut + 0.25 * rng.normal()).astype(np.int8) for _ in range(readers)
    ]
    return truth, 1 / (1 + np.exp(cut - evidence(model))), reads


def write(path, header, rows):
    path.write_text("\n".join(",".join(map(str, row)) for row in [header.split(), *rows]) + "\n")
    return path
