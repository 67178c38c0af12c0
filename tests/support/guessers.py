"""Guessers that see a built benchmark's masks and points, but no radiograph.

They measure pixels, with none of the builder's own measures. Each has a mirror image (least for most),
so a score far below chance is as much a leak as one far above it.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, stats
from scipy.spatial import ConvexHull

from cxrgate.builder.plan import plan_cases, study
from cxrgate.builder.questions import questions_of
from cxrgate.builder.sources import read_sources

SIZE = 512


@dataclass
class Score:
    right: float = 0
    expected: float = 0
    variance: float = 0
    n: int = 0

    def add(self, right, chance):
        self.right += right
        self.expected += chance
        self.variance += chance * (1 - chance)
        self.n += 1

    @property
    def z(self):
        return (self.right - self.expected) / np.sqrt(self.variance)

    def __repr__(self):
        return f"{self.right / self.n:.0%} against {self.expected / self.n:.0%} (n={self.n}, z={self.z:+.1f})"


def planned_cases(table, seed):
    """Cases as `cxrgate build` plans them, without the cost of writing their pictures."""
    lesions = [study(replace(source, lungs=None), seed, SIZE) for source in read_sources(table) if source.lesion]
    return [case for _, case in plan_cases(lesions, [], seed, SIZE)]


def shape_measures(mask):
    crop = np.pad(mask[ndimage.find_objects(mask.astype(np.uint8))[0]], 24).astype(np.float32)
    area = crop.sum()
    down, across = np.gradient(ndimage.gaussian_filter(crop, 1.5))
    edge = np.hypot(down, across)
    rim = np.argwhere((crop > 0) & ~ndimage.binary_erosion(crop))
    directions = np.bincount((np.arctan2(down, across) * 18 / np.pi + 18).astype(int).ravel(), edge.ravel())
    return {
        "size": area,
        "edge length": edge.sum(),
        "compactness": area / edge.sum() ** 2,
        "convexity": area / ConvexHull(rim).volume,
        "smoothness": -np.abs((ndimage.gaussian_filter(crop, 8) > 0.5) - crop).sum() / edge.sum(),
        "straightness": (directions**2).sum() / directions.sum() ** 2,
        "squareness": area / crop[24:-24, 24:-24].size,
    }


def _overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def _guess_revision(scores, flawed, options, truth):
    measures = [
        shape_measures(mask)
        | {
            "likeness to the others": sum(_overlap(mask, other) for other in options),
            "likeness to the flawed mask": _overlap(mask, flawed),
            "position": position,
        }
        for position, mask in enumerate(options)
    ]
    for name in measures[0]:
        order = np.argsort([measure[name] for measure in measures]).tolist()
        scores[f"revision_result: least {name}"].add(order[0] == truth, 1 / 4)
        scores[f"revision_result: most {name}"].add(order[3] == truth, 1 / 4)
        scores[f"revision_result: middling {name}"].add(truth in order[1:3], 1 / 2)


def _guess_points(scores, flawed, contour):
    points = np.array([option["point"] for option in contour["contour_revision_qa_expansion"]["answer_options"][:-1]])
    x, y = points.T
    inside = flawed[y, x]
    to_edge = np.where(flawed, ndimage.distance_transform_edt(flawed), ndimage.distance_transform_edt(~flawed))
    cues = {
        "distance to the edge": to_edge[y, x],
        "distance to the centre": np.hypot(*(points - ndimage.center_of_mass(flawed)[::-1]).T),
        "distance to another point": np.sort(np.linalg.norm(points[:, None] - points, axis=2))[:, 1],
        "mask nearby": ndimage.uniform_filter(flawed.astype(np.float32), 60)[y, x],
        "position": np.arange(len(points)),
    }
    true = np.zeros(len(points) + 1, bool)
    for step, side in (("expansion", ~inside), ("contraction", inside)):
        true[np.array(contour[f"contour_revision_qa_{step}"]["answer_index"]) - 1] = True
        # Which side of the edge a point is on is plain to anyone, so chance is a pick among those on the right side.
        right = true[:-1][side]
        if right.any() and not right.all():
            for name, cue in cues.items():
                scores[f"points: least {name}"].add(right[cue[side].argmin()], right.mean())
                scores[f"points: most {name}"].add(right[cue[side].argmax()], right.mean())
    if inside.any():
        scores["points: any inside the mask"].add(true[:-1][inside].mean(), true[:-1].mean())


def blind_scores(benchmarks):
    """Every guesser's score over some lists of planned cases."""
    scores = defaultdict(Score)
    for cases in benchmarks:
        judged = []
        for case in cases:
            masks = {
                step: [case.pictures[name][0].fill((SIZE, SIZE)) for name in names]
                for step, _, names in questions_of(case.entry)[1:]
            }
            contour = case.entry["contour_qa"]
            if "contour_evaluation" in masks:
                [shown] = masks["contour_evaluation"]
                judged.append((shape_measures(shown), contour["no_deformation"]))
                scores["contour_evaluation: first option"].add(contour["contour_eval_qa"]["answer_index"] == 1, 1 / 2)
            if "revision_result" in masks:
                truth = contour["contour_revision_qa_revision_result"]["answer_index"] - 1
                _guess_revision(scores, shown, masks["revision_result"], truth)
                _guess_points(scores, shown, contour)
        for name in judged[0][0]:
            ranks = stats.rankdata([measures[name] for measures, _ in judged])
            for rank, (_, sound) in zip(ranks, judged, strict=True):
                scores[f"contour_evaluation: sound if more {name}"].add((rank > len(ranks) / 2) == sound, 1 / 2)
    return dict(scores)
