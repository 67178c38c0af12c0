"""An accepted run's scores, and a month of live ones that are far higher."""

import random


def write_live_scores(folder):
    """Writes accepted-list.csv and accepted-scores.csv, and the same for `live`."""
    generator = random.Random(0)
    for name, shift in ("accepted", 0), ("live", 0.4):
        images = [f"{name}{number}" for number in range(300)]
        listed = [f"{image},{image},2026-03-{number % 28 + 1:02}" for number, image in enumerate(images)]
        scores = [f"{image},{generator.random() * 0.6 + shift:.4f}" for image in images]
        (folder / f"{name}-list.csv").write_text("\n".join(["image,patient,date", *listed]))
        (folder / f"{name}-scores.csv").write_text("\n".join(["image,Mass", *scores]))
