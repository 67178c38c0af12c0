"""Scores marks that were made elsewhere."""

import hashlib
import logging

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.phrasing import counted, some
from cxrgate.store import Rows
from cxrgate.tables.ids import match_ids
from cxrgate.task.benchmark import Import
from cxrgate.task.site_ids import at_site
from cxrgate.tasks.detect.files.entries import UNNAMED, Entries
from cxrgate.tasks.detect.files.reading import check_shapes, read_entries
from cxrgate.tasks.detect.matching import HitRule, in_order
from cxrgate.tasks.detect.options import DetectImportOptions
from cxrgate.tasks.detect.scoring import Scoring, as_setting
from cxrgate.tasks.detect.shapes import Marks
from cxrgate.tasks.detect.truth import DetectCase
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)

_WITHHELD = (
    "Imported marks cannot show what was withheld: an image with no row counts as having no marks, and false marks "
    "that were removed cannot be seen."
)


class ImportedMarks(Scoring, Import[DetectCase]):
    def __init__(self, options: DetectImportOptions) -> None:
        super().__init__(options, calls_model=False)
        entries = read_entries(options.marks, truth=self.truth.entries, key=options.key)
        pa.default_memory_pool().release_unused()  # or the whole file's text would be held
        self.model = options.model or entries.path.name.split(".")[0].strip("<>") or "marks"
        self._doubts: list[str] = []
        rows, positions = self._rows(entries), self._positions(entries)
        row, position = rows[entries.image], positions[entries.classes]
        used = (row >= 0) & (position >= 0)
        sizes = np.array([*(case.frame[:2] for case in self.cases), (np.nan, np.nan)])
        self._check(entries, used, sizes[rows])

        order = np.flatnonzero(used)[np.argsort(row[used], kind="stable")]
        self._marks = Marks(position, entries.boxes, entries.is_point, entries.scores).take(order)
        self._starts = np.searchsorted(row[order], np.arange(len(self.cases) + 1))
        if self.hit.kind == "default" and len(np.unique(self._marks.is_point)) < 2:
            self.hit = HitRule("centre" if self._marks.is_point.any() else "iou")
        self.settings = {**self.settings, "hit": str(self.hit), "predictions": self._sha256()}
        if self.hit.kind == "distance" and not self.hit.in_mm:
            self.settings["image_sizes"] = as_setting({case.id: case.frame[:2] for case in self.cases})
        unmarked = int((np.diff(self._starts) == 0).sum())
        log.info(
            "%s: %s; %s none.", entries.path, counted(len(order), "mark"), counted(unmarked, "image has", "images have")
        )
        self.notes = [*self.notes, *self._doubts, _WITHHELD]

    def result_of(self, case: DetectCase) -> Rows:
        return self.scored(case, self._marks_of(case), case.frame, [True] * len(self.classes))

    def _marks_of(self, case: DetectCase) -> Marks:
        return self._marks.take(slice(self._starts[case.row], self._starts[case.row + 1]))

    def _rows(self, entries: Entries) -> NDArray[np.int32]:
        """For each of the file's images its row of the truth, or -1."""
        truth, images, column = self.truth.entries, entries.images, entries.id_column
        if images is truth.images:
            return np.arange(len(images), dtype=np.int32)
        ids = [case.id for case in self.cases]
        if (site := images.find("site")) and ids != truth.images.text(truth.id_column):
            images = images.with_column(column, list(map(at_site, images.text(site), images.text(column))))
        places = match_ids(images, column, ids, among=f"the images of {truth.path}")
        strangers = [name for name, place in zip(images.text(column), places, strict=True) if place is None]
        if "" in strangers:
            raise images.error(images.text(column).index(""), column, "is no id. Name the image, or remove the row")
        if strangers and len(strangers) == len(places):
            raise images.error(0, column, f"is no image of {truth.path}, nor is any other. Its ids look like {ids[0]}")
        if strangers:
            log.warning("%s has images that are not in the truth: %s.", entries.path, some(strangers, 3))
            self._doubts.append(
                f"The marks of {counted(len(strangers), 'image')} that the truth does not list are left out. "
                "If any is lesion-free, add it to the truth, or its false marks go uncounted."
            )
        return np.array([-1 if place is None else place for place in places], np.int32)

    def _positions(self, entries: Entries) -> NDArray[np.int16]:
        """For each of the file's classes its position in the run, or -1. One more stands for the entries with none."""
        names = entries.class_names
        if len(names) == len(self.classes) == 1 and UNNAMED in (*names, *self.truth.entries.class_names):
            return np.array([0, -1], np.int16)
        if names == [UNNAMED]:
            raise InputError(f"{entries.path} needs a column called 'class', or choose one class with --classes.")
        known = {label_key(spec.name): at for at, spec in enumerate(self.classes)}
        known |= {label_key(spec.model_label): at for at, spec in enumerate(self.classes)}
        positions = [known.get(label_key(name), -1) for name in names]
        labelled = {label_key(name) for name in self.labelled}
        others = [name for name in names if label_key(name) not in known and label_key(name) not in labelled]
        if others and len(others) == len(names):
            raise InputError(
                f"{entries.path} has no class in common with this run: it has {some(names)}, and the run has "
                f"{some([spec.name for spec in self.classes])}. Map them with model_label in a file for --classes."
            )
        if others:
            self._doubts.append(f"Marks of {some(others, 40)} are left out, since the truth has no such class.")
        marked = {positions[place] for place in np.unique(entries.classes) if place >= 0}
        if silent := [spec.name for at, spec in enumerate(self.classes) if at not in marked]:
            self._doubts.append(f"There is no mark of {some(silent, 40)}, so every such lesion counts as missed.")
        return np.array([*positions, -1], np.int16)

    def _check(self, entries: Entries, used: NDArray[np.bool_], sizes: NDArray[np.float64]) -> None:
        if entries.run_lengths or entries.mask_files:
            raise InputError(
                f"{entries.path} holds masks. Give a box or a point for each mark, or use `import segment`."
            )
        check_shapes(entries, used, sizes, are_marks=True)
        scores, unscored = entries.scores, np.isnan(entries.scores)
        entries.refuse(used & ((scores < 0) | (scores > 1)), "its score is not from 0 to 1. Rescale the scores")
        if (used & ~unscored).any():
            entries.refuse(used & unscored, "it has no score, though other marks have. Give it one")
        if self.hit.kind == "iou":
            entries.refuse(
                used & entries.is_point, f"{{box}} has no overlap for --hit {self.hit}. Use --hit centre, or a distance"
            )

    def _sha256(self) -> str:
        digest = hashlib.sha256()
        for case in sorted(self.cases, key=lambda case: case.id):
            marks = in_order(self._marks_of(case))
            columns = np.column_stack([marks.classes, marks.boxes, marks.is_point, np.nan_to_num(marks.scores, nan=-1)])
            digest.update(len(marks).to_bytes(8) + (columns + 0.0).astype("<f8").tobytes())
        return digest.hexdigest()
