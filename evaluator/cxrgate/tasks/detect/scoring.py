"""What a run and an import share: the classes, the settings, and the rows that marks and lesions become."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.phrasing import some
from cxrgate.stats.resampling import Floats, Mask
from cxrgate.store import Row, Rows
from cxrgate.task.benchmark import CaseSet
from cxrgate.task.class_records import class_notes, class_rows, class_settings, unasked_notes
from cxrgate.task.classes import ClassSpec, named, spelled_as, with_values
from cxrgate.task.millimetres import LONGEST_MM, SHORTEST_MM, SMALLEST_DIAGONAL_MM, small_image_notes
from cxrgate.tasks.detect.files.entries import UNNAMED
from cxrgate.tasks.detect.matching import FALSE, HitRule, hit_quality, in_order, match, parse_hit
from cxrgate.tasks.detect.options import DetectOptions
from cxrgate.tasks.detect.shapes import Frame, Lesions, Marks, areas
from cxrgate.tasks.detect.truth import DetectCase, read_truth
from cxrgate_common.labels import label_key

_COCO = HitRule("iou", 0.5)
_CLASS_COLUMNS = ("class", "position", "not_evaluated", "prompt_name", "model_label", "threshold")


class Scoring(CaseSet[DetectCase]):
    def __init__(self, options: DetectOptions, *, calls_model: bool) -> None:
        self.hit = parse_hit(options.hit)
        self._size_limits, self._sizes_in_mm = _parse_sizes(options.lesion_sizes)
        needs_spacing = self.hit.in_mm or self._sizes_in_mm
        self.truth = read_truth(options, calls_model=calls_model, needs_spacing=needs_spacing)
        if self.truth.are_points and self.hit.kind != "distance":
            raise InputError(
                f"The lesions of {options.truth} are points, which a mark can hit only by distance. "
                "Add --hit distance:0.02 (a share of the image's diagonal) or --hit distance:10mm."
            )
        if needs_spacing:
            self._require(
                "mm_down", "pixel spacing", "a column called spacing, DICOM files with --images, or --spacing"
            )
        self._spacing_notes = self._check_spacings() if needs_spacing else []
        if self.hit.kind == "distance" and not self.hit.in_mm and not calls_model:
            self._require("height", "size", "--images, --image-size, or columns called image_width and image_height")
        self.labelled = self._labelled(options.classes)
        self.asked = with_values(self._asked(options.classes), "threshold", options.threshold)
        self.evaluate(self.asked, {})

    def evaluate(self, classes: Sequence[ClassSpec], left_out: Mapping[ClassSpec, str]) -> None:
        """Sets the cases, settings and notes for these classes."""
        self.classes, self._left_out = classes, left_out
        names = [spec.name for spec in classes]
        positions = np.array([names.index(name) if name in names else -1 for name in self.labelled], np.intp)
        self.cases = [self._narrowed(case, positions) for case in self.truth.cases]
        sizes = ",".join(f"{limit:g}" for limit in self._size_limits) + ("mm" if self._sizes_in_mm else "")
        self.settings = {
            **self.truth.settings,
            **class_settings(classes, left_out),
            "hit": str(self.hit),
            "lesion_sizes": sizes,
        }
        if self.hit.in_mm or self._sizes_in_mm:
            self.settings["spacings"] = as_setting({case.id: case.frame[2:] for case in self.cases})
        self.notes = [*class_notes(left_out), *unasked_notes(self.asked, self.labelled), *self.truth.notes]
        self.notes += self._spacing_notes
        if all(len(case.lesions) for case in self.truth.cases):
            self.notes.append(
                "The truth has no lesion-free image, so its false marks an image, and the CPM and sensitivities that "
                "rest on them, do not tell the rate in practice."
            )

    def run_rows(self) -> Rows:
        positives = np.array([case.labels for case in self.cases]).mean(axis=0)
        rows = []
        for row in class_rows(self.classes, self._left_out):
            share = row["training_prevalence"]
            share = positives[row["position"] - 1] if share is None and "position" in row else share
            band = None if share is None else "head" if share > 0.1 else "medium" if share >= 0.01 else "tail"
            rows.append({name: row.get(name) for name in _CLASS_COLUMNS} | {"band": band})
        return {"stored_lesion_classes": rows}

    def case_rows(self, case: DetectCase) -> Rows:
        if not len(lesions := case.lesions):
            return {}
        row = {
            "positions": (lesions.classes + 1).tolist(),
            **_corners(lesions.boxes, np.full(len(lesions), self.truth.are_points)),
            "sizes": self._lesion_sizes(case).tolist(),
            "readers": lesions.readers.tolist(),
        }
        return {"stored_lesions": [row]}

    def scored(self, case: DetectCase, marks: Marks, frame: Frame, answered: Sequence[bool]) -> Rows:
        """`answered` says for each class whether the model gave a result, if only that it sees nothing."""
        marks, lesions = in_order(marks), case.lesions
        levels, count = marks.levels, len(self.classes)
        found = found50 = np.full(len(marks), FALSE, np.intp)
        if len(lesions) and len(marks):
            found = match(hit_quality(self.hit, marks, lesions, frame), levels)
            found50 = match(hit_quality(_COCO, marks, lesions, frame), levels)
        sizes = np.append(0, self._lesion_sizes(case))
        highest = np.zeros(count)
        np.maximum.at(highest, marks.classes, levels)
        top = levels == highest[marks.classes]
        tied, hits = (
            np.bincount(marks.classes[which], minlength=count).tolist() for which in (top, top & (found != FALSE))
        )
        row = {
            "width": frame.width,
            "height": frame.height,
            "positions": (marks.classes + 1).tolist(),
            **_corners(marks.boxes, marks.is_point),
            "scores": np.ascontiguousarray(marks.scores),
            "lesions": found,
            "lesion_sizes": sizes[found.clip(min=0)],
            "found50": found50 > 0,
            "sizes50": np.where(found50 > 0, sizes[found50.clip(min=0)], self._sizes(marks.boxes, frame)),
            "pointing": [hit / all_tied if all_tied else None for hit, all_tied in zip(hits, tied, strict=True)],
            "has_ap": not (self.truth.are_points or marks.is_point.any() or np.isnan(marks.scores).any()),
        }
        scores = [score if known else None for score, known in zip(highest.tolist(), answered, strict=True)]
        return {"stored_marks": [row], "stored_predictions": [{"scores": scores}]}

    def _lesion_sizes(self, case: DetectCase) -> NDArray[np.intp]:
        return self._sizes(case.lesions.boxes, case.frame) * (not self.truth.are_points)

    def _sizes(self, boxes: Floats, frame: Frame) -> NDArray[np.intp]:
        """1, 2 or 3 for small, medium or large, by the side of a square with the box's area."""
        scale = frame.mm_across * frame.mm_down if self._sizes_in_mm else 1
        return np.searchsorted(np.square(self._size_limits), areas(boxes) * scale, "right") + 1

    def _require(self, field: str, what: str, sources: str) -> None:
        entries = self.truth.entries
        for case in self.truth.cases:
            if math.isnan(getattr(case.frame, field)):
                problem = f"has no known {what}, which --hit or --lesion-sizes needs. Give {sources}"
                raise entries.images.error(case.row, entries.id_column, problem)

    def _check_spacings(self) -> list[str]:
        entries, small = self.truth.entries, 0
        for case in self.truth.cases:
            width, height, across, down = case.frame
            if not (SHORTEST_MM <= across <= LONGEST_MM and SHORTEST_MM <= down <= LONGEST_MM):
                problem = f"has pixels of {across:g} by {down:g} mm. Give the spacing in millimetres, such as 0.14"
                raise entries.images.error(case.row, entries.id_column, problem)
            small += math.hypot(width * across, height * down) < SMALLEST_DIAGONAL_MM
        return small_image_notes(small)

    def _labelled(self, asked: Sequence[ClassSpec] | None) -> list[str]:
        """One name in --classes names the lesions of a file that has no classes."""
        entries = self.truth.entries
        if entries.class_names == [UNNAMED]:
            return [asked[0].name if asked and len(asked) == 1 else entries.only_class]
        if not entries.class_names:
            raise InputError(f"{entries.path} has no lesion at all. Add some, since sensitivity is a share of them.")
        return entries.class_names

    def _asked(self, asked: Sequence[ClassSpec] | None) -> list[ClassSpec]:
        specs = spelled_as(asked, self.labelled) if asked else [named(name) for name in self.labelled]
        if unknown := [spec.name for spec in specs if spec.name not in self.labelled]:
            raise InputError(
                f"--classes names {some(unknown)}, which {self.truth.entries.path} does not have. "
                f"Choose from {some(self.labelled, 40)}."
            )
        return specs

    def _narrowed(self, case: DetectCase, positions: NDArray[np.intp]) -> DetectCase:
        """Its hash is of all its lesions, so that runs of different classes can be compared on those they share."""
        every = case.lesions
        names = [label_key(self.labelled[place]) for place in every.classes]
        truth = json_sha256([names, every.boxes.round(6).tolist(), [each and each.sha256 for each in every.outlines]])
        kept = np.flatnonzero(positions[every.classes] >= 0).tolist()
        classes = positions[every.classes[kept]]
        return replace(
            case,
            lesions=Lesions(classes, every.boxes[kept], every.readers[kept], [every.outlines[at] for at in kept]),
            labels=(np.bincount(classes, minlength=len(self.classes)) > 0).astype(int).tolist(),
            truth_sha256=truth,
            stratum=f"{case.site or ''}/{bool(len(kept))}",
        )


def as_setting(sides: Mapping[str, Sequence[float]]) -> str:
    """Each image's size or spacing, across and down: the pair that all share, as a policy can expect it, or a hash."""
    distinct = {"x".join(f"{side:g}" for side in pair) for pair in sides.values()}
    return distinct.pop() if len(distinct) == 1 else json_sha256(sides)[:12]


def stored_marks(row: Row) -> Marks:
    """From a row of the table `stored_marks`."""
    boxes = np.array([row[name] for name in ("x_min", "y_min", "x_max", "y_max")], np.float64).T
    is_point = np.isnan(boxes[:, 2])
    boxes[is_point, 2:] = boxes[is_point, :2]
    return Marks(np.array(row["positions"], np.intp) - 1, boxes, is_point, np.array(row["scores"], np.float64))


def _corners(boxes: Floats, is_point: Mask) -> Row:
    """A point has only a first corner. NaN is stored as NULL."""
    columns = np.array(boxes.T, order="C")
    columns[2:, is_point] = np.nan
    return dict(zip(("x_min", "y_min", "x_max", "y_max"), columns, strict=True))


def _parse_sizes(text: str) -> tuple[list[float], bool]:
    number = r"([0-9]*\.?[0-9]+)"
    found = re.fullmatch(rf"{number}(mm)?,{number}(mm)?", "".join(text.split()).lower())
    if not found or not 0 < float(found[1]) < float(found[3]) or (found[2] and not found[4]):
        raise InputError(f"--lesion-sizes takes two rising sides, such as 32,96 or 10,30mm, not {text}.")
    return [float(found[1]), float(found[3])], bool(found[4])
