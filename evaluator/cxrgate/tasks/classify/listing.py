"""Every image or study that the label files list: which of them a run holds, and why it leaves out the others."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.phrasing import counted, some
from cxrgate.tables.label_columns import UNKNOWN
from cxrgate.task.benchmark import Case, LeftOutKind
from cxrgate.task.case_columns import CaseColumns
from cxrgate.task.cohort import by_study
from cxrgate.tasks.classify.cases import ClassifyCase, make_cases, patient_names
from cxrgate.tasks.classify.dataset import Dataset
from cxrgate.tasks.classify.options import ClassifyOptions
from cxrgate.tasks.classify.splits import related_images
from cxrgate.tasks.classify.views import has_view, in_views, read_views
from cxrgate_common.labels import form_key

Mask = NDArray[np.bool_]


class Listing:
    """A case is an image or, with --by-study, a study, whose truth is that of all its images."""

    def __init__(self, dataset: Dataset, options: ClassifyOptions, *, legacy: bool = False) -> None:
        self._dataset, self._options, self._legacy = dataset, options, legacy
        self.cohort = images = dataset.images
        self.case_of = np.arange(len(images))
        """Each image's row in the cohort."""
        if dataset.by_study:
            self.cohort, members = by_study(images)
            for case, rows in enumerate(members):
                self.case_of[rows] = case
        self.views = read_views(images.attributes, len(images))
        self.unpredicted_views: list[str] = []
        self.needed = in_views(self.views, options.views)
        """The images that the product is meant for."""
        self.held = self.cases_with(self.needed)
        self._left_out: dict[LeftOutKind, Mask] = {"other_view": ~self.held}
        self.notes = list(dataset.notes)
        if not self.needed.all():
            self.notes.append(
                f"--views {','.join(options.views)} leaves out {self._images(~self.needed)}"
                + (f", and so {self._cases(~self.held)} with no other image." if self._loses_studies() else ".")
            )
        if options.views and (unknown := _count_of_unknown_view(self.views, dataset)):
            self.notes.append(f"--views keeps {counted(unknown, 'image')} of unknown view.")
        if dataset.imageless:
            studies = counted(dataset.imageless, "labelled study has", "labelled studies have")
            self.notes.append(f"{studies} no image in the metadata file.")

    def cases_with(self, images: Mask) -> Mask:
        """The cases that have any of these images."""
        return np.bincount(self.case_of[images], minlength=len(self.cohort)) > 0

    def hold(
        self, predicted: Mask, classes: Sequence[str], *, excluded: Collection[str] = (), unmatched: int = 0
    ) -> None:
        """Holds only the cases that have a predicted image. `unmatched` counts the predictions that have no label."""
        missing = self.held & ~self.cases_with(self.needed & predicted)
        self.held = self.held & ~missing
        if not self.held.any():
            raise InputError(f"No image of --views {','.join(self._options.views)} has a prediction.")
        of_lost_view = missing & self._leave_out_unpredicted_views(predicted)
        # Rows that could change no metric, or that --exclude accounts for, are no evidence of another split.
        informative = missing & ~of_lost_view & (self.cohort.labels_of(classes) != UNKNOWN).any(axis=1)
        if excluded:
            keys = set(map(form_key, excluded))
            informative &= np.array([form_key(name) not in keys for name in self.cohort.ids])
        other_split = np.zeros_like(missing)
        # A prediction that matches no label may be a listed image's, under a misspelt id.
        if informative.sum() > self.held.sum() + unmatched:
            related = self.cases_with(related_images(self._dataset, self.held[self.case_of]))
            if (shared := informative & related).any():
                self.notes.append(
                    f"The {self._cases(informative)} with no prediction do not look like another split: for "
                    f"{shared.sum():,} of them, the patient, the study or the named split is that of a predicted one."
                )
            else:
                other_split = missing & ~related
        self._left_out["other_split"] = other_split
        self._left_out["unpredicted_view"] = of_lost_view & ~other_split
        self._left_out["unpredicted"] = missing & ~of_lost_view & ~other_split

    def images_of(self, cases: Mask) -> list[list[int]]:
        """For each of these cases in turn, the rows of the images that it is scored on."""
        rows: dict[int, list[int]] = {case: [] for case in np.flatnonzero(cases).tolist()}
        wanted = np.flatnonzero(self.needed & cases[self.case_of])
        for row, case in zip(wanted.tolist(), self.case_of[wanted].tolist(), strict=True):
            rows[case].append(row)
        return list(rows.values())

    def cases(
        self, classes: Sequence[str], *, with_images: bool
    ) -> tuple[CaseColumns[ClassifyCase], dict[LeftOutKind, Sequence[Case]]]:
        """Those that are held, and those that are left out."""
        paths = self._dataset.files.locations if with_images else []
        images = None
        if paths:
            images = [tuple(paths[row] for row in rows if paths[row]) for rows in self.images_of(self.held)]
        held = self.cohort if self.held.all() else self.cohort.take(np.flatnonzero(self.held).tolist())
        # A patient has one name throughout, and the held cases' names do not depend on what is left out.
        names = patient_names(held) if held is self.cohort else patient_names(self.cohort) | patient_names(held)
        left_out: dict[LeftOutKind, Sequence[Case]] = {
            kind: make_cases(self.cohort.take(np.flatnonzero(own).tolist()), classes, None, names)
            for kind, own in self._left_out.items()
            if own.any()
        }
        return make_cases(held, classes, images, names), left_out

    def _leave_out_unpredicted_views(self, predicted: Mask) -> Mask:
        """A study does not need a view that has no prediction at all. Gives the cases that have no other view."""
        lost = has_view(self.views, set(self.views[self.needed]) - set(self.views[predicted]) - {""})
        if self._legacy:
            self.needed = self.needed & predicted
        elif lost.any() and self._dataset.by_study:
            self.needed = self.needed & ~lost
            self.unpredicted_views = sorted(set(self.views[lost]))
            alone = self.cases_with(lost) & ~self.cases_with(self.needed)
            self.notes.append(
                f"{self._images(lost)} are left out as --views would, since no image of such a view has a prediction"
                + (f"; for {self._cases(alone)} that leaves no image." if alone.any() else ".")
            )
            return alone
        elif lost.any():
            self.notes.append(
                f"There is no prediction for any of the {self._images(lost)}. "
                "If the product is not meant for them, name its views with --views."
            )
        return np.zeros(len(self.cohort), bool)

    def _loses_studies(self) -> bool:
        return self._dataset.by_study and not self.held.all()

    def _images(self, images: Mask) -> str:
        return f"{counted(int(images.sum()), 'image')} ({some(sorted(set(self.views[images])), 20)})"

    def _cases(self, cases: Mask) -> str:
        count = int(cases.sum())
        return counted(count, "study", "studies") if self._dataset.by_study else counted(count, "image")


def _count_of_unknown_view(views: NDArray[np.object_], dataset: Dataset) -> int:
    """A missing image has no header, and a note of its own."""
    locations, missing = dataset.files
    return sum(not (missing and locations[row] in missing) for row in np.flatnonzero(views == ""))
