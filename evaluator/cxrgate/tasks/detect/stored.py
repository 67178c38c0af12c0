"""Reads a run's marks and lesions from the store, as columns for each class."""

import numpy as np

from cxrgate.stats.cases import Cases
from cxrgate.tasks.detect.estimates import ClassMarks

_CLASSES = """
    SELECT class, position, band, threshold, has_ap FROM lesion_classes WHERE run = $run ORDER BY position, class"""
_IMAGES = """
    SELECT case_id, position, score, pointing, lesions, small, medium, large FROM marked_images WHERE run = $of"""
_MARKS = """
    SELECT
        case_id, generate_subscripts(positions, 1)::INTEGER AS place, unnest(positions) AS position,
        coalesce(unnest(scores), 1) AS level, unnest(lesions) AS lesion, unnest(lesion_sizes) AS lesion_size,
        unnest(found50) AS found50, unnest(sizes50) AS size50
    FROM stored_marks WHERE run = $of"""


def read_classes(cases: Cases, run: str) -> list[ClassMarks]:
    images, marks, labels = cases.columns(_IMAGES, run), cases.columns(_MARKS, run), cases.labels(run)
    positions, places = marks.pop("position"), marks.pop("place")
    marks["row"] = marks["row"].astype(np.int32)
    classes = []
    for spec in cases.facts(_CLASSES, run):
        own = images["position"] == (spec["position"] or 0)
        rows = images["row"][own]
        highest, pointing = np.full((2, len(cases)), np.nan)
        highest[rows], pointing[rows] = (np.ma.filled(images[name][own], np.nan) for name in ("score", "pointing"))
        lesions = np.zeros((len(cases), 4), np.int32)
        lesions[rows] = np.transpose([images[name][own] for name in ("lesions", "small", "medium", "large")])
        order = np.flatnonzero(positions == (spec["position"] or 0))
        order = order[np.lexsort((places[order], marks["row"][order]))]
        classes.append(
            ClassMarks(
                *(spec["class"], spec["band"], spec["threshold"], spec["has_ap"]),
                labels=labels.get(spec["class"], np.full(len(cases), -1, np.int8)),
                scored=~np.isnan(highest),
                lesions=lesions,
                highest=np.nan_to_num(highest),
                pointing=pointing,
                marks={name: np.asarray(values[order]) for name, values in marks.items()},
            )
        )
    return classes
