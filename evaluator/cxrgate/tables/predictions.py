"""A predictions file: one row an image, one column a class."""

import logging
import re

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.tables.ids import ID_COLUMNS, check_ids, find_id_column, require_id_column
from cxrgate.tables.label_columns import is_usual_attribute
from cxrgate.tables.layouts import PATIENT_COLUMNS, STUDY_COLUMNS, repeats
from cxrgate.tables.memory import TableSource
from cxrgate.tables.options import KEY_COLUMNS, StudyKey
from cxrgate.tables.read import read_table
from cxrgate.tables.score_scales import PROBABILITIES, ScoreRange, SeenScores
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)

_RSNA_ID = "patientId"
_SATURATED_LOGIT = 20
_SCORE_WORD = r"(?:prob|probs|proba|probability|score|pred|prediction|logit|logits|p)"
_AFFIX = re.compile(rf"^{_SCORE_WORD}[_ .:\-]+|[_ .:\-]+{_SCORE_WORD}$", re.IGNORECASE)
_GROUPS = {label_key(name) for name in (*PATIENT_COLUMNS, *STUDY_COLUMNS, "site")}


def _describes_the_image(column: str) -> bool:
    """Predictions often carry columns of the label file along, and a copied column would score perfectly."""
    return label_key(column) in _GROUPS or is_usual_attribute(column)


class Predictions:
    def __init__(
        self,
        path: TableSource,
        *,
        logits: bool = False,
        score_range: tuple[float, float] | None = None,
        id_column: str | None = None,
        key: StudyKey | None = None,
    ) -> None:
        if logits and score_range is not None:
            raise InputError("--logits and --score-range both say what the scores are. Keep one.")
        self._range = PROBABILITIES if score_range is None else ScoreRange(*score_range)
        named = [id_column] if id_column else []
        keys = KEY_COLUMNS[key] if key else ()
        self.table = table = read_table(path, expect=(*ID_COLUMNS, *STUDY_COLUMNS, _RSNA_ID, *named, *keys))
        column = table.find(*named) or find_id_column(table) or table.find(*STUDY_COLUMNS)
        # Where a study has several rows, they are its images'.
        if (by_key := table.find(*keys)) and not named and not (column and repeats(table, by_key)):
            column = by_key
        self.by_study = column is not None and label_key(column) in map(label_key, (*STUDY_COLUMNS, *keys))
        self.has_only_patient_ids = column is None
        """They name images only if the label file uses them so, as RSNA's does."""
        self.id_column = column or table.find(_RSNA_ID) or require_id_column(table)
        if not len(table):
            raise InputError(f"{path} has no rows below its header. Add a row for each image.")
        self.sites = table.text(site) if (site := table.find("site")) else None
        check_ids(table, self.id_column, self.sites)
        self.score_columns = [
            name for name in table.columns if name != self.id_column and not _describes_the_image(name)
        ]
        self._logits = logits
        self.kind = "logits" if logits else "probabilities" if self._range == PROBABILITIES else str(self._range)

    @property
    def names(self) -> list[str]:
        """Every class name that a column could stand for."""
        return [*self.score_columns, *map(self.class_of, self.score_columns)]

    @staticmethod
    def class_of(column: str) -> str:
        return _AFFIX.sub("", column, count=1)

    def column_for(self, name: str) -> str | None:
        found = [
            column
            for column in self.score_columns
            if label_key(name) in (label_key(column), label_key(self.class_of(column)))
        ]
        if len(found) > 1:
            raise InputError(
                f"{self.table.path} has several columns for the class {name!r}: {some(found)}. "
                "Keep one, or name it as the model_label in a classes file."
            )
        return found[0] if found else None

    def scores(self, columns: list[str]) -> NDArray[np.float64]:
        """Rows by columns, in [0, 1]. NaN is a blank, which stays a missing score."""
        values = np.empty((len(self.table), len(columns)), order="F")
        for place, column in enumerate(columns):
            values[:, place] = self.table.numbers(column)
        seen = SeenScores.of(values)
        if self._logits:
            self._check_logits(seen)
            return _sigmoid(values)
        for column, own in zip(columns, values.T, strict=True):
            self._check_range(column, own, seen)
            if self._range != PROBABILITIES:
                own[:] = self._range.rescale(own)
        if self._range != PROBABILITIES and seen.barely_use(self._range):
            fix = "If they are probabilities, drop it" if seen.within(PROBABILITIES) else "Check the range"
            log.warning(
                "%s: the scores only run %s, a small part of %s. %s.", self.table.path, seen, self._range.flag, fix
            )
        return values

    def _check_logits(self, seen: SeenScores) -> None:
        if seen.plainly_not_logits:
            likely = seen.likely_range()
            fix = f"{likely.flag}, if that is their scale" if likely else "--score-range LOW:HIGH"
            raise InputError(
                f"{self.table.path}: the scores run {seen}, so they are not logits, which fall on both sides of 0. "
                f"Replace --logits with {fix}."
            )
        if seen.within(PROBABILITIES):
            log.warning("%s: every value is within [0, 1]. If they are probabilities, drop --logits.", self.table.path)
        elif seen.lowest >= 0:
            log.warning(
                "%s: no value is negative, so as logits all give a probability of 0.5 or more. "
                "If they are on another scale, replace --logits with --score-range LOW:HIGH.",
                self.table.path,
            )

    def _check_range(self, column: str, values: NDArray[np.float64], seen: SeenScores) -> None:
        if "logit" in column.casefold():
            fix = "Add --logits" if self._range == PROBABILITIES else "Replace --score-range with --logits"
            raise InputError(f"{self.table.path}: the column {column!r} is named as a logit. {fix}, or rename it.")
        low, high = self._range.low, self._range.high
        if len(outside := np.flatnonzero((values < low) | (values > high))):
            problem = f"is outside [{low:z.15g}, {high:z.15g}]. {seen.advice(self._range)}"
            raise self.table.error(int(outside[0]), column, problem)


def _sigmoid(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        scores = np.asarray(1 / (1 + np.exp(-logits)))
    # So near 1, a double cannot tell logits apart, and ties would change AP and AUROC. Their order is kept instead.
    high = logits > _SATURATED_LOGIT
    scores[high] = 1 - np.unique(-logits[high], return_inverse=True)[1] * 2.0**-53
    return scores
