"""Made-up lesions and a detector's marks, as CSV files and as COCO's JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

CLASSES, MARKS_AN_IMAGE, SIDE = 14, 100, 1024
CLASS_NAMES = [f"Finding {number:02}" for number in range(CLASSES)]

_ABNORMAL = 0.3
_CORNERS = ("x_min", "y_min", "x_max", "y_max")

Floats = NDArray[np.float64]


class MadeUpMarks:
    """As in VinDr-CXR, three images in ten are abnormal, with several lesions, and a few classes have most of them."""

    def __init__(self, folder: Path, images: int) -> None:
        self._generator = generator = np.random.default_rng(0)
        self._names = np.array([f"{generator.bytes(16).hex()}.png" for _ in range(images)])
        prevalence = np.geomspace(0.2, 0.006, CLASSES)
        present = (generator.random((images, 1)) < _ABNORMAL) & (
            generator.random((images, CLASSES)) < prevalence / _ABNORMAL
        )
        image, kind = np.repeat(np.nonzero(present), generator.geometric(0.65, present.sum()), axis=1)
        boxes = self._boxes(len(image))

        # Up to four marks lie around a lesion, and the closer ones score higher. The rest lie anywhere.
        lesion = np.repeat(np.arange(len(image)), generator.integers(5, size=len(image)))
        shifts = generator.normal(0, 0.13, (len(lesion), 4)).clip(-0.45, 0.45)
        near = boxes[lesion] + shifts * np.tile(boxes[lesion, 2:] - boxes[lesion, :2], 2)
        far = np.repeat(np.arange(images), MARKS_AN_IMAGE - np.bincount(image[lesion], minlength=images))
        its_image = np.append(image[lesion], far)
        its_kind = np.append(kind[lesion], generator.choice(CLASSES, len(far), p=prevalence / prevalence.sum()))
        its_boxes = np.vstack([near.clip(0, SIDE).round(2), self._boxes(len(far))])
        logits = np.append(0.5 - 8 * np.abs(shifts).mean(axis=1), np.full(len(far), -4.0))
        # With no ties, which pycocotools would break by the order of rows.
        scores = 1 / (1 + np.exp(-generator.normal(logits, 1.3)))
        order = np.lexsort((-scores, its_image))
        marks = its_image[order], its_kind[order], its_boxes[order]

        folder.mkdir()
        self.tables = folder / "truth.csv", folder / "marks.csv"
        self.documents = folder / "truth.json", folder / "marks.json"
        normal = pa.table({"image": self._names[~present.any(axis=1)]})
        truth = pa.concat_tables([self._table(image, kind, boxes), normal], promote_options="default")
        marked = self._table(*marks).append_column("score", [scores[order]])
        for table, path in zip((truth, marked), self.tables, strict=True):
            pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
        document = {
            "info": {},
            "images": [
                {"id": number, "file_name": name, "width": SIDE, "height": SIDE}
                for number, name in enumerate(self._names.tolist())
            ],
            "categories": [{"id": number, "name": name} for number, name in enumerate(CLASS_NAMES)],
            "annotations": [
                each | {"id": number, "area": each["bbox"][2] * each["bbox"][3], "iscrowd": 0}
                for number, each in enumerate(_annotations(image, kind, boxes), 1)
            ],
        }
        self.documents[0].write_text(json.dumps(document))
        results = _annotations(*marks)
        for each, score in zip(results, scores[order].tolist(), strict=True):
            each["score"] = score
        self.documents[1].write_bytes(orjson.dumps(results))

    def _boxes(self, count: int) -> Floats:
        sides = self._generator.lognormal(np.log(80), 0.7, (count, 1)) * self._generator.uniform(0.7, 1.4, (count, 2))
        sides = sides.clip(8, SIDE / 2)
        corners = self._generator.random((count, 2)) * (SIDE - sides)
        return np.hstack([corners, corners + sides]).round(2)

    def _table(self, image: NDArray[np.intp], kind: NDArray[np.intp], boxes: Floats) -> pa.Table:
        names = {"image": pa.array(self._names).take(image), "class": pa.array(CLASS_NAMES).take(kind)}
        return pa.table(names | dict(zip(_CORNERS, boxes.T, strict=True)))


def _annotations(image: NDArray[np.intp], kind: NDArray[np.intp], boxes: Floats) -> list[dict[str, Any]]:
    by_sides = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).round(2)
    rows = zip(image.tolist(), kind.tolist(), by_sides.tolist(), strict=True)
    return [{"image_id": number, "category_id": category, "bbox": box} for number, category, box in rows]
